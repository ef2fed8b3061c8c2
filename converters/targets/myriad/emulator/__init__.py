"""Runs a MYRIAD blob from its bytes, with numpy alone. docs/emulator.md says what each kernel rests on."""
