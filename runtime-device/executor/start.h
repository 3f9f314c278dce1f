// How the executor's first launch starts the program.
#ifndef WA_START_H
#define WA_START_H

/// Spawns main() if no worker has yet. The whole warp calls it.
void wa__start_once(void);

#endif
