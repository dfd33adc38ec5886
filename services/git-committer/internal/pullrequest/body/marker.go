package body

import (
	"encoding/base64"
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// maxMarker leaves most of the smallest forge's body for people.
const maxMarker = 16 << 10

// The marker comes before all outside text, so the first match is never a forgery.
var markerLine = regexp.MustCompile(`<!-- pawl:1 ([\w+/=]*) -->\s*`)

func spellMarker(marker *pawlv1.Marker) string {
	marker = proto.CloneOf(marker)
	for _, shrink := range []func(*pawlv1.Proposed){func(p *pawlv1.Proposed) { p.Pins = nil }, func(p *pawlv1.Proposed) { p.Clusters = nil }} {
		if proto.Size(marker) > maxMarker {
			for _, version := range marker.GetVersions() {
				shrink(version)
			}
		}
	}
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(marker) // it came off the bus
	return "<!-- pawl:1 " + base64.StdEncoding.EncodeToString(encoded) + " -->\n\n"
}

// ReadMarker returns an empty marker for a body that has lost its own.
func ReadMarker(body string) *pawlv1.Marker {
	marker := &pawlv1.Marker{}
	if found := markerLine.FindStringSubmatch(body); found != nil {
		if encoded, err := base64.StdEncoding.DecodeString(found[1]); err != nil || proto.Unmarshal(encoded, marker) != nil {
			return &pawlv1.Marker{}
		}
	}
	return marker
}

// Remark gives a body another marker, and puts a note of Pawl's own at its top.
func Remark(body string, marker *pawlv1.Marker, note string) string {
	if found := markerLine.FindStringIndex(body); found != nil {
		body = body[:found[0]] + body[found[1]:]
	}
	return spellMarker(marker) + "> " + strings.TrimSpace(note) + "\n\n" + body
}
