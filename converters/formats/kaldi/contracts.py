"""Declares the action that prepares a Kaldi model for Model Optimizer."""

from ...contracts import Contract, KaldiFacts, Nothing

KALDI_PREPARE = Contract("formats.kaldi.prepare", Nothing, KaldiFacts)
