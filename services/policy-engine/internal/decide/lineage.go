package decide

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// lineage is the same release, or the same image of it, in every cluster.
type lineage struct {
	id      string
	members []*member
	// stages has where its members are, and linked the lineages that are the same release in other namespaces.
	stages map[stage]bool
	linked []*lineage
	// past is nil until history has been read for it.
	past    *pawlv1.ReleaseHistory
	records map[ladderKey]*record
	hash    []byte
}

func (j *judge) lineage(id string) *lineage {
	if j.lineages[id] == nil {
		j.lineages[id] = &lineage{id: id, records: map[ladderKey]*record{}}
	}
	return j.lineages[id]
}

// consult asks for the history of a version of a member's lineage.
func (c *pinCase) consult(m *member, version *pawlv1.Pinned) {
	texts := []string{version.GetVersion()}
	if c.followsDigest() {
		texts[0] = bareDigest(version.GetDigest())
	} else if m.prefix+m.suffix != "" {
		texts = append(texts, strings.TrimSuffix(strings.TrimPrefix(texts[0], m.prefix), m.suffix))
	}
	for _, text := range texts {
		if !c.InGit || text == "" {
			continue
		}
		if c.consulted == nil {
			c.consulted = map[inquiry]bool{}
		}
		for _, l := range m.lineage.withLinked() {
			_, isAnswered := slices.BinarySearch(l.past.GetVersions(), text)
			c.consulted[inquiry{l.id, text}] = true
			c.lacksHistory = c.lacksHistory || !isAnswered && c.History.GetError() == ""
		}
	}
}

type inquiry struct{ lineage, version string }

const historyPending = "git's history has not been read yet"

// awaitHistory overrides a decision that was made without the history that it needs.
func (c *pinCase) awaitHistory() {
	d := c.decision
	switch {
	case c.consulted != nil && c.History.GetError() != "":
		c.reopen()
		c.conclude(pawlv1.State_STATE_ERROR, "cannot read git's history, where a revert would show: "+c.History.GetError())
	case c.lacksHistory:
		c.isPending = true
		d.Waits = nil
		d.NotBefore = nil
		d.Withheld = ""
		c.conclude(pawlv1.State_STATE_WAITING, historyPending)
	}
}

// inquiries returns all that the judged pins have consulted.
func (j *judge) inquiries() []*pawlv1.ReleaseHistory {
	versions := map[string][]string{}
	for asked := range j.inquired {
		versions[asked.lineage] = append(versions[asked.lineage], asked.version)
	}
	return lists.Map(slices.Sorted(maps.Keys(versions)), func(id string) *pawlv1.ReleaseHistory {
		return &pawlv1.ReleaseHistory{Id: id, Versions: lists.Set(versions[id])}
	})
}

// fingerprint covers all of a lineage that one of its pins is judged on.
func (j *judge) fingerprint(l *lineage) []byte {
	if l.hash != nil {
		return l.hash
	}
	hash := sha256.New()
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(l.past) // it came off the bus
	hash.Write(encoded)
	for _, m := range l.members {
		hash.Write([]byte(m.seen.key()))
		if l.past != nil || m.wave != nil {
			_, _ = fmt.Fprintf(hash, "%q %q %q", m.GetCluster(), m.pinned().GetVersion(), m.pinned().GetDigest())
		}
		if m.wave != nil {
			_, _ = fmt.Fprint(hash, m.wave.Rank, m.of.isFree(), m.suspendedAt() != nil, m.unseenEarlier(), m.otherRevision())
			for _, annotation := range slices.Concat(m.GetAnnotations(), m.image.GetAnnotations()) {
				_, _ = fmt.Fprintf(hash, "%q %q", annotation.GetKey(), annotation.GetValue())
			}
		}
	}
	l.hash = hash.Sum(nil)
	return l.hash
}
