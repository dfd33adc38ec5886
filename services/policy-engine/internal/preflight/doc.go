// Package preflight renders a release before and after an upgrade, and checks the difference. It runs other people's
// templates with no limit on time or memory, so only package sandbox should call [Run].
//
// A preflight has two sides: the current version, which is taken to be running, and the candidate. [Run] renders both,
// makes up placeholders for the inputs that Pawl cannot read, and then runs the checks that checks.go lists.
//
// # Files
//
//   - checks.go lists the checks in order, and each check_*.go holds one check.
//   - verdict.go has the ways in which a check reports what it found.
//   - side.go and render.go render one side. apply.go lists the rules in which Flux and Argo CD differ.
//   - apply_flux.go has Flux's rules, with post_render.go, crd_folder.go, preserved_values.go and version_metadata.go.
//   - apply_argocd.go has Argo CD's rules, with package argosync, check_sync.go and check_regenerated.go.
//   - placeholder*.go find assumptions under which a chart renders although some of its inputs are unknown.
//   - probe*.go render with changed values, to learn what a value does or which value causes something.
//   - cpu_budget.go stops the probes of a preflight that takes too long.
//   - custom_*.go and survey.go know the CRDs of the charts and of the cluster.
//   - fix_*.go give packages fix/search and fix/proof their renders, and superseded_values.go finds the old keys that
//     a fix has left beside the new keys.
//   - failure*.go explain why a render failed.
//
// # Adding a check
//
//  1. Write a method of run in a new file, check_NAME.go. The rendered objects are r.candidate.objects and
//     r.currentObjects(). check_removed_apis.go is a short example.
//  2. Report with r.block if the upgrade would fail or do harm, with r.note if people should only be told, and with
//     r.markUnverified if the check cannot tell. A problem that the current version has too is not the upgrade's
//     fault, so it should not block. To name the value that causes a finding, use r.findCause.
//  3. Add the method to the list in checks.go, with the renders that it needs. If its findings are of a new kind,
//     add a [Check] constant there, and describe the kind in docs/preflight.md.
//  4. Add cases to check_NAME_test.go. A case is two small charts and the findings to expect: see fixture_test.go.
package preflight
