package release

import (
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// Splitter proposes edits of one kind of generator, which give some of its objects a version of their own. The caller
// proves each by a build.
type Splitter interface {
	// Rewrites returns the edits from best to worst. If there is none, the error says what to do by hand.
	Rewrites(request SplitRequest) ([]Rewrite, error)
}

// SplitRequest names the objects of one generator that are to leave a pin which its other objects keep.
type SplitRequest struct {
	// Leaving starts with the object that an edit must move. It may move the rest too.
	Leaving []*gitops.Object
	// Version is the built field of the first object that has the version.
	Version *yamltree.Node
	// Site has the pin, and Span is the pin's own part of it.
	Site *origin.Site
	Span *pawlv1.Span
	// Name is what a new parameter should be called, and Wave is the wave that is leaving, or "".
	Name, Wave string
}

// Rewrite is one way to edit a generator or its inputs.
type Rewrite struct {
	// MovesAll is true if the objects that are not leaving get a new pin too.
	MovesAll bool
	Write    func(*draft.Draft) error
}
