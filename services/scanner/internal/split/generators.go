package split

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/scanner/internal/draft"
	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// makersOf returns the objects from which an object is made, starting with the nearest: its generators, and whatever
// applies the folder or the chart that has them.
func makersOf(o *gitops.Object) []*gitops.Object {
	var makers []*gitops.Object
	for u := o.Unit; u != nil; u = u.Parent {
		makers = append(makers, o.MadeFrom()...)
		if u.Source == nil {
			break
		}
		o = u.Source.Application
		makers = append(makers, o)
	}
	return makers
}

// pathToPin returns the path of the leaf of a tree whose whole text is written at the member's pin, or nil.
func (s search) pathToPin(tree *yamltree.Node) yamltree.Path {
	site := s.member.pin.Site()
	for at, leaf := range tree.Leaves() {
		if leaf.Value == site.Value && s.snapshot().Origin(leaf) == site {
			return slices.Clone(at)
		}
	}
	return nil
}

// makerPatchAttempts returns the attempts that patch the version in an object from which the member is made. They serve
// clusters that each build that object for themselves.
func (s search) makerPatchAttempts() []attempt {
	var attempts []attempt
	for _, maker := range makersOf(s.member.object()) {
		at := s.pathToPin(maker.Node)
		if at == nil || maker.IsGenerated() || maker.ID.Kind == gitops.Secret || s.makesRival(maker) {
			continue
		}
		fields := []field{{path: at, value: yamltree.NewString(s.member.pin.Site().Value)}}
		attempts = append(attempts, s.patchAttempts(maker, fields, pawlv1.SplitMethod_SPLIT_METHOD_PATCH)...)
	}
	return attempts
}

// makesRival reports whether a member of another group with the same pin is made from the very same object.
func (s search) makesRival(maker *gitops.Object) bool {
	return slices.ContainsFunc(s.membersOf[s.member.pin], func(other *member) bool {
		isSame := func(o *gitops.Object) bool { return o.Unit == maker.Unit && o.ID == maker.ID }
		return !s.isInGroup(other) && slices.ContainsFunc(makersOf(other.object()), isSame)
	})
}

// parameterAttempts returns the attempts that make a generator give the member a version of its own. The member's own
// object may be generated, or else the object that applies it. The error is why a generator has no such edit.
func (s search) parameterAttempts(splitters map[gitops.Kind]release.Splitter) ([]attempt, error) {
	generated := generatedFor(s.member)
	if generated == nil || splitters[generated.Generator.ID.Kind] == nil || !s.makesRival(generated.Generator) {
		return nil, nil
	}
	m := s.member
	request := release.SplitRequest{
		Leaving: []*gitops.Object{generated},
		Version: m.versionNode(),
		Site:    m.pin.Site(),
		Span:    m.pin.Message.GetVersion(),
		Name:    parameterNameFor(m),
		Wave:    s.group.wave,
	}
	for _, other := range s.membersOf[m.pin] {
		o := generatedFor(other)
		isSibling := o != nil && o.Unit == generated.Unit && o.Generator.ID == generated.Generator.ID
		isListed := func(listed *gitops.Object) bool { return listed.ID == o.ID }
		if s.isInGroup(other) && isSibling && !slices.ContainsFunc(request.Leaving, isListed) {
			request.Leaving = append(request.Leaving, o)
		}
	}
	rewrites, err := splitters[generated.Generator.ID.Kind].Rewrites(request)
	return lists.Map(rewrites, func(rewrite release.Rewrite) attempt {
		return attempt{
			file:     generated.Generator.At().GetFile(),
			method:   pawlv1.SplitMethod_SPLIT_METHOD_PARAMETER,
			movesAll: rewrite.MovesAll,
			edits:    func(d *draft.Draft) ([]*pawlv1.Edit, error) { return nil, rewrite.Write(d) },
		}
	}), err
}

// generatedFor returns the nearest generated object among a member's object and its makers, or nil.
func generatedFor(m *member) *gitops.Object {
	for _, o := range append([]*gitops.Object{m.object()}, makersOf(m.object())...) {
		if o.Generator != nil {
			return o
		}
	}
	return nil
}

var wordInName = regexp.MustCompile(`[A-Za-z][A-Za-z0-9]*`)

// parameterNameFor returns a name such as certManagerVersion for a chart, or redisTag for an image.
func parameterNameFor(m *member) string {
	var subject string
	if m.image != nil {
		subject = path.Base(cmp.Or(m.image.Repository, "image")) + " tag"
	} else {
		subject = path.Base(m.release.Message.GetChart()) + " version"
	}
	words := wordInName.FindAllString(subject, -1)
	for i, word := range words[1:] {
		words[i+1] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}
