package propose

import (
	"cmp"
	"slices"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/decide/candidate"
)

// maxNotedVersions bounds a request for release notes. The scanner reads fewer, and chooses among these.
const maxNotedVersions = 200

// releaseNotes has an entry for each chart's or image's target, with the notes in the chart's archive, a link, and a
// request for the rest. If pins move to one target from different versions, the request covers the longest step.
func (g *updateGroup) releaseNotes() []*pawlv1.ReleaseNotes {
	var all []*pawlv1.ReleaseNotes
	for _, u := range g.updates {
		var published *pawlv1.ReleaseNotes
		if len(u.route.Renders) > 0 {
			published = u.pin.Kind.ReleaseNotes(u.route.Renders[0].Verdict)
		}
		notes := &pawlv1.ReleaseNotes{
			Name:    u.update.GetName(),
			Version: u.label(),
			Text:    published.GetText(),
			Link:    cmp.Or(published.GetLink(), u.pin.Primary().Source.GetAddress()),
			Request: u.notesRequest(),
		}
		i := slices.IndexFunc(all, func(listed *pawlv1.ReleaseNotes) bool {
			return listed.GetName() == notes.GetName() && listed.GetVersion() == notes.GetVersion()
		})
		if i < 0 {
			all = append(all, notes)
		} else if len(notes.GetRequest().GetVersions()) > len(all[i].GetRequest().GetVersions()) {
			all[i] = notes
		}
	}
	return all
}

// notesRequest returns nil unless the update moves up to another version.
func (u *pullRequestUpdate) notesRequest() *pawlv1.NotesRequest {
	member := u.pin.Primary()
	if u.update.GetRollback() || u.pin.Kind.FollowsDigest() || member.Source == nil {
		return nil
	}
	newer := u.pin.Kind.Newer()
	target := slices.IndexFunc(newer, func(version *candidate.Version) bool {
		return u.pin.Kind.PinText(version) == u.update.GetTo()
	})
	if target < 0 {
		return nil
	}
	request := &pawlv1.NotesRequest{
		Kind:   u.update.GetKind(),
		Name:   member.Subject,
		Source: member.Source,
		From:   &pawlv1.Version{Version: member.Version},
	}
	if current := member.Index.Find(member.Version); current != nil {
		request.From = locate(member.Source, current)
	}
	idParts := []string{request.GetKind().String(), member.Subject, member.Source.GetId(), member.Version}
	isChart := request.GetKind() == pawlv1.PinKind_PIN_KIND_CHART
	for i, version := range newer[target:min(len(newer), target+maxNotedVersions)] {
		if isChart && i > 0 && version.Number.Prerelease() != "" && newer[target].Number.Prerelease() == "" {
			continue
		}
		located := locate(member.Source, version)
		request.Versions = append(request.Versions, located)
		idParts = append(idParts, located.GetVersion(), located.GetDigest())
	}
	request.Id = text.HashID(idParts...)
	return request
}

// locate returns what the scanner needs to find a version. A registry's digest is left out, because the catalog has it
// only at times.
func locate(from *pawlv1.Source, version *candidate.Version) *pawlv1.Version {
	located := &pawlv1.Version{Version: version.Published()}
	if from.GetKind() == pawlv1.SourceKind_SOURCE_KIND_HELM_INDEX {
		located.Digest = version.Digest()
		located.Url = version.Listed.GetUrl()
	}
	return located
}
