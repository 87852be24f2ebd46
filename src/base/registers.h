#pragma once

/* String functions leave what they last read in the vector registers, and a fork copies those. */
void wipe_vector_registers(void);
