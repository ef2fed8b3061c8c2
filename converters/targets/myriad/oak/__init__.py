"""Give OAK cameras the YOLO head that DepthAI decodes, superblobs and NN Archives."""
