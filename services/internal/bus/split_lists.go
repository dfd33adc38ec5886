package bus

import (
	"hash/crc32"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// longListsOf returns a copy of a message, and those lists of the copy that grow with the fleet or its commits.
// Setting a list leaves the original as it is. The order of the lists is part of the stored format. There are none for
// most types.
//
// A record's field that points to one of these types must be listed in referencedSplitBlobs.
func longListsOf(message proto.Message) (proto.Message, []longList) {
	switch original := message.(type) {
	case *pawlv1.RoundDecisions:
		copied := shallowCopy(original)
		return copied, []longList{decisionList(&copied.Decisions)}
	case *pawlv1.Change:
		return longListsOfChange(original)
	case *pawlv1.Proposals:
		return longListsOfProposals(original)
	case *pawlv1.BranchLog:
		return longListsOfBranchLog(original)
	}
	return message, nil
}

func longListsOfBranchLog(original *pawlv1.BranchLog) (*pawlv1.BranchLog, []longList) {
	copied := shallowCopy(original)
	found := []longList{tipList(&copied.EarlierTips)}
	if original.GetDeployments() != nil {
		copied.Deployments = shallowCopy(original.GetDeployments())
		found = append(found, deploymentList(&copied.Deployments.Deployments))
	}
	copied.Members = maps.Clone(original.GetMembers())
	for _, name := range slices.Sorted(maps.Keys(original.GetMembers())) {
		member, ofMember := longListsOfBranchLog(original.GetMembers()[name])
		copied.Members[name] = member
		found = append(found, ofMember...)
	}
	return copied, found
}

func longListsOfChange(original *pawlv1.Change) (*pawlv1.Change, []longList) {
	if original.GetPreconditions() == nil {
		return original, nil
	}
	copied := shallowCopy(original)
	copied.Preconditions = shallowCopy(original.GetPreconditions())
	return copied, []longList{fileList(&copied.Preconditions.Files), fileList(&copied.Preconditions.Listing)}
}

func longListsOfProposals(original *pawlv1.Proposals) (*pawlv1.Proposals, []longList) {
	copied := shallowCopy(original)
	copied.Proposals = nil
	found := []longList{fileList(&copied.Files)}
	for _, proposal := range original.GetProposals() {
		proposal = shallowCopy(proposal)
		change, ofChange := longListsOfChange(proposal.GetChange())
		proposal.Change = change
		copied.Proposals = append(copied.Proposals, proposal)
		found = append(found, ofChange...)
	}
	return copied, found
}

// referencedSplitBlobs returns the ids of the blobs that the view's records point to, and that may have parts.
func referencedSplitBlobs(view *View) []string {
	var ids []string
	addRound := func(round *pawlv1.Round) { ids = append(ids, round.GetJudgementBlob(), round.GetChangeBlob()) }
	for _, id := range Rounds.IDs(view) {
		addRound(Rounds.FromView(view, id))
		ids = append(ids, Rounds.FromView(view, id).GetProposalsBlob())
	}
	for _, id := range Outcomes.IDs(view) {
		addRound(Outcomes.FromView(view, id).GetRound())
	}
	for _, id := range Patches.IDs(view) {
		for _, round := range Patches.FromView(view, id).GetRounds() {
			addRound(round)
		}
	}
	for _, id := range Inventories.IDs(view) {
		ids = append(ids, Inventories.FromView(view, id).GetBranchLogBlob())
	}
	return ids
}

func decisionList(items *[]*pawlv1.Decision) longList {
	return list[*pawlv1.Decision, *pawlv1.RoundDecisions]{
		items:   items,
		perPart: pathsPerPart,
		keyOf:   (*pawlv1.Decision).GetId,
		pack:    func(d []*pawlv1.Decision) *pawlv1.RoundDecisions { return &pawlv1.RoundDecisions{Decisions: d} },
		unpack:  (*pawlv1.RoundDecisions).GetDecisions,
	}
}

// fileList cuts files as an inventory does, so a listing consists of parts that the inventory has stored already.
func fileList(items *[]*pawlv1.FileState) longList {
	return list[*pawlv1.FileState, *pawlv1.InventoryPart]{
		items:   items,
		perPart: pathsPerPart,
		keyOf:   (*pawlv1.FileState).GetPath,
		pack:    func(items []*pawlv1.FileState) *pawlv1.InventoryPart { return &pawlv1.InventoryPart{Files: items} },
		unpack:  (*pawlv1.InventoryPart).GetFiles,
	}
}

func deploymentList(items *[]*pawlv1.Deployment) longList {
	return list[*pawlv1.Deployment, *pawlv1.Deployments]{
		items:   items,
		perPart: pathsPerPart,
		keyOf:   func(item *pawlv1.Deployment) string { return item.GetCluster() + " " + item.GetReleaseKey() },
		pack:    func(part []*pawlv1.Deployment) *pawlv1.Deployments { return &pawlv1.Deployments{Deployments: part} },
		unpack:  (*pawlv1.Deployments).GetDeployments,
	}
}

// tipsPerPart is small, because each commit stores the last part again.
const tipsPerPart = 64

func tipList(items *[]*pawlv1.SeenTip) longList {
	return list[*pawlv1.SeenTip, *pawlv1.BranchLog]{
		items:   items,
		perPart: tipsPerPart,
		keyOf:   (*pawlv1.SeenTip).GetCommit,
		pack:    func(items []*pawlv1.SeenTip) *pawlv1.BranchLog { return &pawlv1.BranchLog{EarlierTips: items} },
		unpack:  (*pawlv1.BranchLog).GetEarlierTips,
	}
}

// longList is one list of a message, with the way to cut that list into parts.
type longList interface {
	// expectedParts returns how many parts of average length the items fill.
	expectedParts() float64
	// takeParts empties the list, and returns its items as parts. A part that has the very same items as one of the
	// known parts is that part. The other parts have no id yet.
	takeParts(known []*listPart) []*listPart
	// newContent returns an empty message of the type that a part is stored as.
	newContent() proto.Message
	// fill is the reverse of takeParts.
	fill(parts []*listPart)
}

// listPart is a stretch of a list. It is never changed once it has an id.
type listPart struct {
	id string
	// size is the part's stored size.
	size    int
	content proto.Message
}

// list is a longList whose parts are stored as messages of the type P.
type list[T comparable, P proto.Message] struct {
	items *[]T
	// perPart is the average number of items in a part.
	perPart uint32
	// keyOf returns the text whose hash says whether a part ends with the item.
	keyOf  func(T) string
	pack   func([]T) P
	unpack func(P) []T
}

func (l list[T, P]) expectedParts() float64 { return float64(len(*l.items)) / float64(l.perPart) }

func (l list[T, P]) newContent() proto.Message { return newMessage[P]() }

// itemsOf returns nothing for a part of another type.
func (l list[T, P]) itemsOf(part *listPart) []T {
	content, _ := part.content.(P)
	return l.unpack(content)
}

func (l list[T, P]) endsPart(item T) bool { return endsPart(l.keyOf(item), l.perPart) }

func (l list[T, P]) takeParts(known []*listPart) []*listPart {
	byFirstItem := map[T][]*listPart{}
	for _, part := range known {
		if items := l.itemsOf(part); len(items) > 0 {
			byFirstItem[items[0]] = append(byFirstItem[items[0]], part)
		}
	}
	var parts []*listPart
	for remaining := *l.items; len(remaining) > 0; {
		part := l.firstPart(remaining, byFirstItem[remaining[0]])
		parts = append(parts, part)
		remaining = remaining[len(l.itemsOf(part)):]
	}
	*l.items = nil
	return parts
}

// firstPart returns the part that some items start with.
func (l list[T, P]) firstPart(items []T, candidates []*listPart) *listPart {
	for _, candidate := range candidates {
		known := l.itemsOf(candidate)
		isPrefix := len(known) <= len(items) && slices.Equal(known, items[:len(known)])
		if isPrefix && (len(known) == len(items) || l.endsPart(known[len(known)-1])) {
			return candidate
		}
	}
	if last := slices.IndexFunc(items, l.endsPart); last >= 0 {
		items = items[:last+1]
	}
	// A copy, so that a part that is kept does not keep the whole list in memory.
	return &listPart{content: l.pack(slices.Clone(items))}
}

func (l list[T, P]) fill(parts []*listPart) {
	stretches := make([][]T, len(parts))
	for i, part := range parts {
		stretches[i] = l.itemsOf(part)
	}
	*l.items = slices.Concat(stretches...)
}

// shallowCopy returns a message that shares the messages in the original's fields.
func shallowCopy[T proto.Message](original T) T {
	copied := newMessage[T]()
	original.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		copied.ProtoReflect().Set(field, value)
		return true
	})
	return copied
}

// endsPart reports whether a part ends with the item that has a key. Going by the key's hash, and not by a count, lets
// a new item change only its own part.
func endsPart(key string, perPart uint32) bool { return crc32.ChecksumIEEE([]byte(key))%perPart == 0 }
