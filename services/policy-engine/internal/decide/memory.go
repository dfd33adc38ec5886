package decide

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
)

// Memory is what one judging leaves for the next. Only one at a time may use it.
type Memory struct {
	// verdicts is by all that they rested on.
	verdicts map[digest][]verdict
	// digests is of the inventory's parts, which are the same ones until git changes.
	digests map[proto.Message]digest
	shelves map[shelfKey]*shelf
}

type digest = [sha256.Size]byte

func (m Memory) next(shelves map[shelfKey]*shelf) Memory {
	return Memory{make(map[digest][]verdict, len(m.verdicts)), make(map[proto.Message]digest, len(m.digests)), shelves}
}

// verdict is what judging a pin comes to.
type verdict struct {
	decision *pawlv1.Decision
	// remarks qualify the target's preflight.
	remarks []string
	wants   []*pawlv1.DigestRequest
	asked   []asked
	// consulted is what it needs of history, and faults are the problems that it has found.
	consulted map[inquiry]bool
	faults    []*pawlv1.Problem
	// validUntil is zero if time alone cannot change it.
	validUntil time.Time
	// chose is true if it came as far as choosing a version, and isPending if that waits for an answer.
	chose, isPending bool
	// offers has one for each route but a commit, if any pin of its household has that.
	offers []*offer
	// readsRequests is true if it rests on the pull requests.
	readsRequests bool
}

type asked struct {
	check  Check
	answer Answer
}

// stillHolds asks again, which also keeps the archives wanted.
func (j *judge) stillHolds(v verdict) bool {
	return (v.validUntil.IsZero() || j.Now.Before(v.validUntil)) && !slices.ContainsFunc(v.asked, func(a asked) bool {
		now := j.Preflights.Ask(a.check)
		return now.Error != a.answer.Error || !proto.Equal(now.Verdict, a.answer.Verdict)
	})
}

// decide judges a household, unless nothing that it rests on has changed since the last round.
func (j *judge) decide(household []*pinCase) {
	key := j.keyOf(household)
	verdicts, known := j.Last.verdicts[key]
	if !known || slices.ContainsFunc(verdicts, func(v verdict) bool { return !j.stillHolds(v) }) {
		verdicts = nil
		decideHousehold(household)
		for _, c := range household {
			c.decision.JudgedAt = timestamppb.New(j.Now)
			verdicts = append(verdicts, c.verdict)
		}
	}
	for i, c := range household {
		c.verdict = verdicts[i]
	}
	j.result.Memory.verdicts[key] = verdicts
}

// keepMemory keeps the last round's while history is awaited, as each new commit has it be for a moment.
func (j *judge) keepMemory() {
	for key, verdicts := range j.Last.verdicts {
		if j.History == nil && len(j.inquired) > 0 && j.result.Memory.verdicts[key] == nil {
			j.result.Memory.verdicts[key] = verdicts
		}
	}
}

func (j *judge) digestOf(message proto.Message) digest {
	sum, isKnown := j.result.Memory.digests[message]
	if isKnown {
		return sum
	}
	sum, isKnown = j.Last.digests[message]
	if !isKnown {
		encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(message) // it came off the bus
		sum = sha256.Sum256(encoded)
	}
	j.result.Memory.digests[message] = sum
	return sum
}

func (j *judge) keyOf(household []*pinCase) (key digest) {
	hash := sha256.New()
	add := func(message proto.Message) {
		sum := j.digestOf(message)
		hash.Write(sum[:])
	}
	hash.Write(j.policyHash[:])
	hash.Write([]byte(j.policyFault.GetMessage()))
	_, _ = fmt.Fprintf(hash, "%q %t %q", j.Defaults[policy.KeyChart].Text, j.InGit, j.History.GetError())
	for _, control := range j.Controls {
		hash.Write([]byte(control.GetId()))
	}
	for _, c := range household {
		// An image with no policy is most pins of a fleet, and rests on little.
		add(c.pin)
		if c.isImage() && !c.isManaged() {
			for _, m := range c.members {
				add(m.image)
				hash.Write([]byte(m.seen.key()))
			}
			continue
		}
		_, _ = fmt.Fprintf(hash, "%q %q", c.unsafe(), c.hold())
		for _, m := range c.members {
			for _, l := range m.lineage.withLinked() {
				hash.Write(j.fingerprint(l))
			}
		}
		if c.mayRestOnRequests() {
			hash.Write(j.requestsHash[:])
		}
		for _, m := range c.touched() {
			add(m.Release)
			add(m.image)
			add(j.clusters[m.GetCluster()])
			// An image is rendered with its release's chart.
			for _, each := range []*member{m, j.charts[m.Release]} {
				if each != nil && each.shelf != nil {
					hash.Write(each.shelf.hash[:])
				}
			}
			_, _ = fmt.Fprintf(hash, "%q", j.Scans[m.source.GetId()].Error)
		}
	}
	hash.Sum(key[:0])
	return key
}
