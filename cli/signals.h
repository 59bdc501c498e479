/* Stopping on SIGINT, SIGTERM and SIGHUP. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include <defrag.h>

/* The handle must last until the process ends. */
void handle_signals(struct defrag_cancel *handle);
/* The exit status that a shell gives for the first signal, or 0 if none has come. */
int signal_exit_status(void);

#endif
