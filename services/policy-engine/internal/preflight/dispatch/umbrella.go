package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/helm"
	"github.com/pawl-dev/pawl/services/internal/source"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/sandbox"
)

// A check of an umbrella chart names only the archives of its own release, which is the parent or one dependency. This
// file requests the other archives that the two renders need.

// assemblyPair has an encoded ChartAssembly for each side that is an umbrella chart, and "" for any other side.
type assemblyPair struct{ current, candidate string }

func hasUmbrella(check assess.Check) bool {
	return check.Before.GetUmbrella() != nil || check.After.GetUmbrella() != nil
}

// requestAssemblies requests the parts of a task's umbrella charts. current and candidate answer the task's own
// requests. Until it has every part, it returns the task's answer, and false.
func (s *Scheduler) requestAssemblies(
	t *task, current, candidate *pawlv1.ArchiveHead,
) (_ assemblyPair, _ assess.Answer, isComplete bool) {
	if !hasUmbrella(t.Check) {
		var pair assemblyPair
		if t.RaisesVersion {
			raised := &pawlv1.ChartAssembly{ParentBlob: candidate.GetArchiveBlob(), RaisesVersion: true}
			pair.candidate = encodeAssembly(raised)
		}
		return pair, assess.Answer{}, true
	}
	before := t.Before.GetUmbrella()
	after := t.After.GetUmbrella()
	if t.From != t.To && isVendored(after) && before.GetChartBlob() == after.GetChartBlob() {
		return assemblyPair{}, assess.NotCompared("the chart holds its own copy of " + after.GetKey()), false
	}
	parts := &partRequests{scheduler: s}
	var from *pawlv1.ChartAssembly
	if current.GetArchiveBlob() != "" {
		from = parts.assembly(before, current, nil)
	}
	to := parts.assembly(after, candidate, t.Dependencies)
	if !parts.failure.IsPending() || parts.isPending {
		return assemblyPair{}, parts.failure, false
	}
	keepsVersion := after.GetRaisesVersion() && before.GetChartVersion() == after.GetChartVersion()
	movesDependency := from != nil && !maps.Equal(from.GetDependencyBlobs(), to.GetDependencyBlobs())
	if keepsVersion && (movesDependency || t.RaisesVersion) {
		to.RaisesVersion = true
	}
	return assemblyPair{current: encodeAssembly(from), candidate: encodeAssembly(to)}, assess.Answer{}, true
}

// isVendored reports whether a release stands for a dependency that is in the parent's own archive.
func isVendored(umbrella *pawlv1.Umbrella) bool {
	isOwn := func(dependency *pawlv1.Dependency) bool { return dependency.GetKey() == umbrella.GetKey() }
	return umbrella.GetKey() != "" && !slices.ContainsFunc(umbrella.GetDependencies(), isOwn)
}

// partRequests collects the answers to the requests for the parts of umbrella charts.
type partRequests struct {
	scheduler *Scheduler
	isPending bool
	// failure is the answer for the first part that cannot be had. It is the zero value if there is no such part.
	failure assess.Answer
}

// assembly returns the parts of one side, or nil if it is no umbrella chart. own is the archive of the side's release,
// and moved has the dependencies that are not at the version in git.
func (p *partRequests) assembly(
	umbrella *pawlv1.Umbrella, own *pawlv1.ArchiveHead, moved map[string]*pawlv1.ArchiveRequest,
) *pawlv1.ChartAssembly {
	if umbrella == nil {
		return nil
	}
	if umbrella.GetChartBlob() == "" {
		p.fail(assess.NotCompared("the chart in " + umbrella.GetFolder() + " cannot be read"))
	}
	assembly := &pawlv1.ChartAssembly{
		ParentBlob:      umbrella.GetChartBlob(),
		DependencyBlobs: map[string]string{},
		Subject:         umbrella.GetKey(),
	}
	for _, dependency := range umbrella.GetDependencies() {
		key := dependency.GetKey()
		switch {
		case dependency.GetObstacle() != "":
			p.fail(assess.NotCompared("the dependency " + key + " is not known: " + dependency.GetObstacle()))
		case key == umbrella.GetKey():
			assembly.DependencyBlobs[key] = own.GetArchiveBlob()
		default:
			assembly.DependencyBlobs[key] = p.request(key, cmp.Or(moved[key], source.DependencyArchive(dependency)))
		}
	}
	return assembly
}

// request returns the blob of a dependency's archive, or "" if that is not at hand.
func (p *partRequests) request(key string, request *pawlv1.ArchiveRequest) string {
	head := p.scheduler.requestArchive(request)
	if head == nil {
		p.isPending = true
		return ""
	}
	if !hasError(head) {
		return head.GetArchiveBlob()
	}
	message := fmt.Sprintf("cannot download the dependency %s %s: %s", key, request.GetVersion(), head.GetError())
	if head.GetErrorKind() == pawlv1.ArchiveError_ARCHIVE_ERROR_TRANSIENT {
		p.fail(assess.Answer{Error: message})
	} else {
		p.fail(assess.NotCompared(message))
	}
	return ""
}

func (p *partRequests) fail(answer assess.Answer) { p.failure = cmp.Or(p.failure, answer) }

// keySuffix returns what the assemblies add to a verdict's key. A blob's id is a hash of the blob's content.
func (p assemblyPair) keySuffix() string {
	if p == (assemblyPair{}) {
		return ""
	}
	return "." + text.HashID(p.current, p.candidate)
}

func encodeAssembly(assembly *pawlv1.ChartAssembly) string {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(assembly) // Its parts were decoded from the bus.
	return string(encoded)
}

// decodeAssembly returns nil for "".
func decodeAssembly(encoded string) *pawlv1.ChartAssembly {
	if encoded == "" {
		return nil
	}
	assembly := &pawlv1.ChartAssembly{}
	_ = proto.Unmarshal([]byte(encoded), assembly) // encodeAssembly has written it.
	return assembly
}

// loadChart returns one side of a job: the parts of its assembly if it has one, and otherwise the archive in its blob.
func (r *Runner) loadChart(ctx context.Context, blob string, parts *pawlv1.ChartAssembly) (sandbox.Archive, error) {
	if parts == nil {
		return r.loadArchive(ctx, blob)
	}
	parent, err := r.loadArchive(ctx, parts.GetParentBlob())
	if err != nil {
		return sandbox.Archive{}, err
	}
	assembly := &helm.Assembly{
		Parent:        parent.Content,
		Dependencies:  map[string][]byte{},
		Subject:       parts.GetSubject(),
		RaisesVersion: parts.GetRaisesVersion(),
	}
	for key, dependencyBlob := range parts.GetDependencyBlobs() {
		dependency, err := r.loadArchive(ctx, dependencyBlob)
		if err != nil {
			return sandbox.Archive{}, err
		}
		assembly.Dependencies[key] = dependency.Content
	}
	return sandbox.Archive{ID: text.HashID(encodeAssembly(parts)), Assembly: assembly}, nil
}
