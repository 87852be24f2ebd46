"""Each module here lists its rows in ROWS, and says where they stand in the table in ORDER."""
