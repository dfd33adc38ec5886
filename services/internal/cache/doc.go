// Package cache keeps values that are costly to compute or fetch again. It has three kinds of cache:
//
//   - Dir keeps files on disk, and is pruned by age and size. It is how a single command, whose bus is in memory,
//     remembers anything for the next command.
//   - LRU keeps values in memory, up to a number of bytes.
//   - Memo computes each value once, and keeps it in memory for as long as it is used between prunes.
package cache
