"""Run a MYRIAD blob from its bytes, with numpy and numba. docs/emulator.md says what each kernel rests on."""
