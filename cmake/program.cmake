# The program is built with the runtime.
