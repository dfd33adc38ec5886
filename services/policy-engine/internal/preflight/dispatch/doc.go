// Package dispatch gets preflights done: it requests archives from the scanner, spreads the renders over all replicas,
// and caches their verdicts.
//
// Each replica has one [Runner], which renders the queued jobs and holds the cache. Each repository's decider, and
// each API query, has a [Scheduler], which answers checks from the cache and requests whatever is missing.
package dispatch
