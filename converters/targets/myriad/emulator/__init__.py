"""Run a MYRIAD blob from its bytes. docs/emulator.md says what each kernel rests on."""
