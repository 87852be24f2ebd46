/* What the ptrace platform and its stub share. */
#pragma once

/* With this last argument, the doorbell says that the guest is ready to run. It never returns. */
#define DOORBELL_HAND_OVER 0x68616e64
