// Package kustomize builds a folder as Flux's kustomize-controller does, up to but not including variable
// substitution, and records which bytes of the repository supplied each scalar of the output.
//
// A repository is untrusted input, and the kustomize library would fetch any URL and open any path that a
// kustomization names. So the library never sees the repository. A build has three steps.
//
// # Plan
//
// This package follows every reference itself, through an [origin.View]. It reports and leaves out whatever it cannot
// use: a URL, a path outside the repository, a file that does not parse, a plugin that is not built into kustomize.
// The result is a plan: a numbered list of folders and a numbered list of files.
//
// # Run
//
// The library gets the plan as an in-memory file system, in which every path is replaced by a number:
//
//	repository                      what kustomize sees
//
//	app/kustomization.yaml          /k0/kustomization.yaml
//	  resources: [web.yaml]           {"resources": ["../f0"],
//	  patches: [{path: pin.yaml}]      "patches": [{"path": "../f1"}]}
//	app/web.yaml                    /f0
//	app/pin.yaml                    /f1
//
// Only known fields are copied, so no path that the repository wrote reaches the library. If the library fails, the
// numbers in its error are translated back to a location, and the build is retried without the part that failed.
//
// Most plans need no such run. If a plan has only the steps that package direct knows, and none of the cases that those
// steps are unsure of, they are applied to the parsed objects. That gives the same output in a fraction of the time.
//
// # Trace
//
// The same plan is then built again, from copies of the files in which a marker follows each scalar. The markers
// in that second output are attached to the real output. Package origin explains markers.
//
// A plan that only lists objects needs neither run: its objects are returned as they were parsed.
package kustomize
