// Package kustomize builds a folder as kustomize-controller does, up to substitution.
//
// It first follows every reference itself, into a plan. Kustomize then gets an in-memory
// copy in which each path has been replaced, so it can open no URL and no other file.
package kustomize

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"sync/atomic"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/cache"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
)

// Request says what to build.
type Request struct {
	View *origin.View
	// Paths are files and folders of the view. A Flux Kustomization has one.
	Paths []string
	// Spec is the Flux Kustomization's, if there is one. Without it, YAML that is no
	// Kubernetes object is passed over in silence.
	Spec *yamltree.Node
	// At is where the paths were named.
	At *pawlv1.Location
}

// Object is one thing that was built.
type Object struct {
	*yamltree.Node
	// Doubt is why the cluster may get something else.
	Doubt *pawlv1.Problem
	// HoldsSecrets is true if leaves may be flagged as copied from a Secret. They have no stand-ins yet.
	HoldsSecrets bool
}

// Loss is a file whose objects are missing from a build.
type Loss struct {
	File  *origin.File
	Cause *pawlv1.Problem
}

// Result is all of a build that could be made.
type Result struct {
	Objects  []Object
	Problems []*pawlv1.Problem
	Lost     []Loss
	// Read has every file that was reached, and Steering those that are not just objects or data.
	Read, Steering []*origin.File
	// Verbatim is true if each object is just as its file has it.
	Verbatim bool
	// Tangled is true if some step reads a field, to test it or to copy it elsewhere.
	Tangled bool
}

// Builder remembers builds by what they read. The zero value is ready.
type Builder struct {
	parsed cache.Memo[uint64, parsedFile]
	builds cache.Memo[[sha256.Size]byte, *outcome]
	made   atomic.Int64
}

// TakeCount returns how many builds were not remembered, since it was last called.
func (b *Builder) TakeCount() int { return int(b.made.Swap(0)) }

// Sweep forgets what has not been used since the last sweep.
func (b *Builder) Sweep() {
	b.parsed.Prune()
	b.builds.Prune()
}

// Reach returns the files that a build would read, without making it.
func (b *Builder) Reach(request Request) []*origin.File { return b.plan(request).root.reach() }

// Build builds. What cannot be used is left out, with a problem.
func (b *Builder) Build(request Request) *Result {
	p := b.plan(request)
	result := &Result{Problems: p.problems, Lost: p.lost, Read: p.root.reach(), Steering: p.steering, Verbatim: p.root.isPlain(), Tangled: p.isTangled}
	switch {
	case p.tooLarge != nil:
		for _, file := range result.Read {
			result.Lost = append(result.Lost, Loss{File: file, Cause: p.tooLarge})
		}
	default:
		built := b.builds.Get(p.key(), func() *outcome {
			b.made.Add(1)
			if result.Verbatim {
				return &outcome{objects: p.root.objects()}
			}
			return p.run()
		})
		result.Objects = slices.Clone(built.objects)
		result.Problems = append(result.Problems, built.problems...)
		result.Lost = append(result.Lost, built.lost...)
	}
	for i, o := range result.Objects {
		result.Objects[i].Doubt = cmp.Or(o.Doubt, p.doubt, p.duplicated.doubtOf(o.Node))
	}
	return result
}
