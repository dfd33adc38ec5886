package split

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/secretkey"
)

func newResponse(original, final *state, selected []*sharedPin) (*pawlv1.PlanSplitResponse, error) {
	response := &pawlv1.PlanSplitResponse{}
	hasObstacle := false
	var names []string
	for _, shared := range selected {
		described := describe(original, final, shared)
		response.Pins = append(response.Pins, described)
		names = append(names, described.GetReleases()...)
		hasObstacle = hasObstacle || shared.obstacle != nil
	}
	if hasObstacle || len(selected) == 0 {
		return response, nil
	}
	first := response.GetPins()[0]
	update := &pawlv1.Update{
		Kind:     first.GetKind(),
		Name:     first.GetReleases()[0],
		Location: first.GetLocation(),
		From:     first.GetVersion(),
		To:       first.GetVersion(),
		Edits:    final.draft.Edits(),
	}
	// git-committer knows a file by its path in its own repository.
	for _, edit := range update.GetEdits() {
		at := edit.GetSpan().GetLocation()
		edit.Span.Location = problem.At(ownPath(at.GetFile()), int(at.GetLine()))
	}
	response.Change = &pawlv1.Change{Updates: []*pawlv1.Update{update}, Preconditions: preconditions(original, names)}
	diff, err := final.draft.Diff()
	response.Diff = diff
	return response, err
}

func ownPath(fleetPath string) string {
	_, path := repopath.Split(fleetPath)
	return path
}

func describe(original, final *state, shared *sharedPin) *pawlv1.PinSplit {
	members := original.withSamePins(shared.memberIDs())
	first := members[0]
	described := &pawlv1.PinSplit{
		Kind:     first.pin.Message.GetKind(),
		Releases: lists.Set(lists.Map(members, func(m *member) string { return m.name })),
		Version:  first.version,
		Location: first.pin.Message.GetLocation(),
	}
	if first.image != nil {
		described.Image = cmp.Or(first.image.Message.GetRepository(), first.image.Message.GetPath())
	}
	if shared.obstacle != nil {
		described.Obstacle = secretkey.Shorten(text.Line(shared.obstacle.Error()))
		return described
	}
	for _, m := range final.withSamePins(shared.memberIDs()) {
		if fed := final.membersOf[m.pin]; fed[0] == m {
			described.Parts = append(described.Parts, &pawlv1.SplitPart{
				Wave:     shared.groupOf[m.id].wave,
				Clusters: clustersOf(fed),
				Location: m.pin.Message.GetLocation(),
				Method:   cmp.Or(final.methods[m.id], pawlv1.SplitMethod_SPLIT_METHOD_KEPT),
			})
		}
	}
	return described
}

// preconditions requires every file of every build to be unchanged, because the proof covers them all.
func preconditions(s *state, names []string) *pawlv1.Preconditions {
	isRequired := map[string]bool{policy.FileName: true}
	for file := range s.fleet.FilesRead() {
		isRequired[file.Path] = true
	}
	for _, r := range s.releases {
		for _, name := range r.Carriers.Files {
			isRequired[name] = true
		}
	}
	for _, entry := range s.snapshot().Entries {
		if entry.IsWatched() {
			s.snapshot().File(entry) // Reading a file adds it to the listing.
		}
	}
	var listing, files []*pawlv1.FileState
	for _, file := range s.snapshot().Listing() {
		if repopath.Member(file.GetPath()) != s.editable {
			continue
		}
		own := proto.CloneOf(file)
		own.Path = ownPath(file.GetPath())
		listing = append(listing, own)
		if isRequired[file.GetPath()] {
			files = append(files, own)
		}
	}
	return &pawlv1.Preconditions{Files: files, Listing: listing, Names: lists.Set(names)}
}
