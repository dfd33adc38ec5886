package candidate

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/policy"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight"
)

// followedDigest is the Kind of an image whose tag stays the same while its digest moves. Its only candidate is the
// current tag with a new digest, and its versions have no order.
type followedDigest struct{ *image }

func (d *followedDigest) FollowsDigest() bool { return true }

func (d *followedDigest) Newer() []*Version {
	tag := d.index.Find(d.primary.GetTag())
	if tag == nil || tag.Digest() == "" || DigestText(d.pin, tag.Digest()) == d.pin.GetDigest().GetValue() {
		return nil
	}
	return []*Version{tag}
}

func (d *followedDigest) Prerequisites() ([]*pawlv1.DigestRequest, *Obstacle) {
	source := d.primary.GetSource()
	tag := d.index.Find(d.primary.GetTag())
	if tag == nil {
		return nil, Failed(fmt.Sprintf("%s does not list the tag %s, whose digest is to be followed",
			source.GetAddress(), d.primary.GetTag()))
	}
	lookup := d.LookUpDigest(source, tag)
	requests := []*pawlv1.DigestRequest{lookup.Request}
	if reason := cmp.Or(lookup.Error, lookup.Objection); reason != "" {
		return requests, Failed(reason)
	}
	if lookup.IsPending {
		return requests, Pending("the digest of " + tag.Text + " has not been read yet")
	}
	return requests, nil
}

func (d *followedDigest) WhyNothingNewer() string { return "the tag still has this digest" }

func (d *followedDigest) SizeOf(*Version) policy.Size { return policy.Patch }

func (d *followedDigest) IsSame(a, b *Version) bool {
	return a.Text == b.Text && a.Digest() == b.Digest()
}

func (d *followedDigest) SharedVersion() string { return "" }

func (d *followedDigest) Label(version *Version) string {
	return text.WithDigest(d.PinText(version), version.Digest())
}

// IsNamed accepts the start of the digest, if that is at least as long as Pawl shows it.
func (d *followedDigest) IsNamed(written, _ string, version *Version) bool {
	start := BareDigest(written[strings.Index(written, "@")+1:])
	isLongEnough := len(start) >= len(text.ShortDigest(version.Digest()))
	return isLongEnough && strings.HasPrefix(BareDigest(version.Digest()), start)
}

func (d *followedDigest) HistoryTexts(_ VersionFormat, version *pawlv1.Pinned) []string {
	return []string{BareDigest(version.GetDigest())}
}

func (d *followedDigest) ID(version *pawlv1.Pinned) ID { return ID(BareDigest(version.GetDigest())) }

func (d *followedDigest) MatchesReport(version, reported *pawlv1.Pinned) bool {
	return d.ID(version) == d.ID(reported)
}

func (d *followedDigest) Format(version *pawlv1.Pinned) string {
	return text.WithDigest(version.GetVersion(), version.GetDigest())
}

// DigestLookup is what a catalog says of a tag's digest. Reading the digest also shows that the tag exists.
type DigestLookup struct {
	// Request has the scanner read the digest, and keep reading it.
	Request *pawlv1.DigestRequest
	// IsPending is true until the digest has been read, and Error says why it could not be read.
	IsPending bool
	Error     string
	// Finding and Objection are set if the registry lists an image's tag and has no image for the tag.
	Finding   *pawlv1.Finding
	Objection string
}

func digestRequest(source *pawlv1.Source, version *Version) *pawlv1.DigestRequest {
	return &pawlv1.DigestRequest{SourceId: source.GetId(), Tag: version.Published()}
}

func lookUpDigest(source *pawlv1.Source, version *Version) DigestLookup {
	lookup := DigestLookup{Request: digestRequest(source, version)}
	if reason := version.Listed.GetDigestError(); reason != "" {
		lookup.Error = fmt.Sprintf("cannot read the digest of %s: %s", version.Listed.GetVersion(), reason)
	} else {
		lookup.IsPending = version.Digest() == ""
	}
	return lookup
}

// withoutImage returns the lookup of a tag that has no image to run, for the reason in a message.
func withoutImage(source *pawlv1.Source, version *Version, message string) DigestLookup {
	finding := imageFinding(message)
	return DigestLookup{
		Request:   digestRequest(source, version),
		Finding:   finding,
		Objection: fmt.Sprintf("%s fails preflight: %s: %s", version.Text, finding.GetCheck(), message),
	}
}

func imageFinding(message string) *pawlv1.Finding {
	return &pawlv1.Finding{Check: string(preflight.Image), Blocking: true, Message: message}
}
