from support.faults import cramped, family, ledger

__all__ = ["cramped", "family", "ledger"]
