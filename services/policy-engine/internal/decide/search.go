package decide

import (
	"cmp"
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/assess"
)

const (
	// The first versions of the queue are tried in turn. Among the rest the search bisects, because what one version
	// breaks mostly stays broken in later versions.
	triedInTurn = 12
	bisections  = 6
	// prefetched is how many further versions are requested at once when an earlier version has failed.
	prefetched = 2
)

// searchResult is where the search through the queue has ended.
type searchResult struct {
	// position is that of the version that passes, is pending or has an error. It is the length of the queue if no
	// version passes.
	position int
	// result is the preflight of that version.
	result assess.Result
	// rejected has the versions that failed, in the order in which they were tried.
	rejected []Rejection
}

// searchPreflight looks for the first version of the queue that passes preflight. It stops at a version whose answer
// is still to come or is a transient error.
func searchPreflight(in pinInput, queue []timedVersion) (searchResult, Dependencies) {
	found := searchResult{position: len(queue)}
	var depends Dependencies
	low := 0
	for tries := 0; low < found.position && tries < triedInTurn+bisections; tries++ {
		i := low
		if tries >= triedInTurn {
			i = (low + found.position) / 2
		}
		result := preflightWithPeers(in, queue[i])
		depends.Digests = append(depends.Digests, result.Digests...)
		if result.Objection != "" && !result.IsPending {
			low = i + 1
			label := in.pin.Kind.Label(queue[i].version)
			found.rejected = append(found.rejected, Rejection{Label: label, Result: result})
			continue
		}
		found.position = i
		found.result = result
		if result.IsPending && i > 0 {
			depends.Digests = append(depends.Digests, prefetch(in, queue, i+1)...)
		}
		if result.IsPending || result.Error != "" {
			break
		}
	}
	return found, depends
}

// prefetch starts the preflights of the next few versions from a position on, and returns the digests that they need.
func prefetch(in pinInput, queue []timedVersion, from int) []*pawlv1.DigestRequest {
	var digests []*pawlv1.DigestRequest
	for i := from; i < min(from+prefetched, len(queue), triedInTurn); i++ {
		digests = append(digests, preflightWithPeers(in, queue[i]).Digests...)
	}
	// Reading a manifest counts against a registry's quota of pulls, so it waits until the tag is about to be taken.
	return slices.DeleteFunc(digests, (*pawlv1.DigestRequest).GetContents)
}

// preflightWithPeers keeps only the pin's own findings, because each peer has a decision of its own.
func preflightWithPeers(in pinInput, next timedVersion) assess.Result {
	results := []assess.Result{preflightUpgrade(in, next)}
	for _, peer := range in.peers {
		own := timedVersion{version: in.equivalent(peer, next.version), timing: next.timing}
		theirs := preflightUpgrade(in.forPeer(peer), own)
		kept := assess.Result{IsPending: theirs.IsPending, Error: theirs.Error, Digests: theirs.Digests}
		if theirs.Objection != "" {
			kept.Objection = fmt.Sprintf("for %s, which shares this version, %s", peer.Name(), theirs.Objection)
			kept.Status = cmp.Or(theirs.Status, pawlv1.Preflight_PREFLIGHT_FAILED)
		}
		results = append(results, kept)
	}
	return assess.Join(results...)
}
