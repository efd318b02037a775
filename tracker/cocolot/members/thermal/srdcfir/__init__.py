"""SRDCFir, the winner of the VOT-TIR2015 challenge."""

from cocolot.members.thermal.srdcfir.member import SrdcfIr

__all__ = ["SrdcfIr"]
