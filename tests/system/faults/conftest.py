from support.faults import cramped, family

__all__ = ["cramped", "family"]
