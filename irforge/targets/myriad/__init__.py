"""MYRIAD X, which is in OAK cameras and the NCS2, and the HDDL and FPGA cards that share its compiler."""
