"""Arithmetic units, alone and in an LSTM."""
