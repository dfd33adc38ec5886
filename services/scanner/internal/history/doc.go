// Package history finds the commits at which each cluster got and lost the versions of a chart or an image. Each such
// change of version is a move. The policy-engine needs moves to measure soak times and to recognise rollbacks.
//
// Only a build of the fleet shows for certain what a commit did, and building every commit is too slow. So a [Reader]
// works in three steps. Take this branch, and a request about version 1.4.9 of the chart "web":
//
//	commit  change                          outline             select    replay
//	A       adds web at 1.4.1               structure of web    too low   built, as the state before C
//	B       moves the chart "db" to 9.0.1   edit of db          not web
//	C       moves web to 1.4.9              edit of web         selected  move read from the edit
//	D       adds a patch that sets 1.4.1    structure of web    selected  built, and compared with C
//
// # Outline
//
// For each commit, the index records how the outlines of the changed files differ. That needs no build, and is cached
// on disk. Package outline explains outlines.
//
// # Select
//
// A track is one chart, or one image in one field. The commits whose outlines concern a track are its events. An
// event is relevant if git held a version of the track that is high enough to affect a decision just before or just
// after the commit. Most tracks have no relevant event, and need no more work.
//
// # Replay
//
// A replay steps through the relevant events and compares what is deployed before and after each event. It builds a
// commit that changes structure. For a commit that only edits versions, it applies the edits to the previous state.
//
// # Several repositories
//
// Each repository of a fleet has an index of its own. Their commits are interleaved by when they reached their
// branches, and the three steps then treat them as one branch.
//
// # The branch log
//
// Git cannot show what a force push removed, or when a commit reached the branch. The scanner records both in a
// pawlv1.BranchLog as it sees them, and the Reader adds that knowledge to the moves that it found in git.
package history
