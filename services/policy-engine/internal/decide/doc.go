// Package decide decides what each pin should be. It is a pure function of its inputs, the clock and the answers of
// preflight.
//
// Start with decidePin in pipeline.go, which lists the steps for one pin: find the candidates, apply the policy, apply
// the quarantines, apply the gates, run preflight, and conclude. Each step takes values and returns values.
//
// A pin's members are the releases or images that it feeds. Its peers are the other pins that must take the same
// version. A route is the way by which an update reaches git: a commit, a pull request that Pawl merges, or a pull
// request that a person reviews. An evaluation group is the pins that must be decided together, and a commit group is
// the pins among them that move in one commit. A series is a minor or a major that a pin with the setting step must
// pass through; step.go has what that setting adds to the pipeline.
//
// The code around the pipeline handles pins that depend on each other. From the outside in:
//
//   - round.go resolves the fleet and decides each evaluation group, through the cache in cache.go.
//   - group.go answers failed upgrades and rollbacks, and otherwise decides the group once for each route to git.
//   - passes.go repeats the pipeline until the pins that are rendered together agree on what moves.
//   - commit_group.go makes pins that share a commit move together or not at all.
//
// fixes.go has the step that follows for the whole round: it looks for the edits of values that unblock versions, and
// decides a further route for them. The files named fix_*.go have its parts, and package fix works out each edit.
//
// The steps get their knowledge from the subpackages:
//
//   - fleet: the read-only model of pins, their releases and their settings.
//   - candidate: the versions of a pin, and the differences between charts and images.
//   - history: what each cluster has had, and the quarantines.
//   - gate: the minimum age, waves, the wait between steps, windows and freezes.
//   - assess: the checks that preflight is asked for, and what their answers mean.
//   - rollback: which version a pin goes back to.
//   - fingerprint: the keys of the cache.
//
// Package propose turns the decisions into a change and pull requests, and package explain puts them into words.
package decide
