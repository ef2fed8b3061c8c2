"""MYRIAD X: lowers the IR, compiles a blob, gives it gains, and runs it in the emulator or on a device."""
