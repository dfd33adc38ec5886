package body

import (
	"encoding/base64"
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// maxMarkerSize leaves most of the body for people to read, even on the forge with the smallest limit.
const maxMarkerSize = 16 << 10

// markerPattern matches a marker. Pawl's marker comes before all untrusted text, so the first match is never a forgery.
var markerPattern = regexp.MustCompile(`<!-- pawl:1 ([\w+/=]*) -->\s*`)

// formatMarker encodes a marker as an HTML comment. A marker that is too large loses its pins, and then its clusters.
// It keeps its applications up to twice that size, because without them a decline is for the whole wave.
func formatMarker(marker *pawlv1.Marker) string {
	marker = proto.CloneOf(marker)
	if proto.Size(marker) > maxMarkerSize {
		for _, version := range marker.GetVersions() {
			version.Pins = nil
		}
	}
	if proto.Size(marker) > maxMarkerSize {
		for _, version := range marker.GetVersions() {
			version.Clusters = nil
		}
	}
	if proto.Size(marker) > 2*maxMarkerSize {
		for _, version := range marker.GetVersions() {
			version.Applications = nil
		}
	}
	// Encoding cannot fail, because the marker was itself decoded from protobuf.
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(marker)
	return "<!-- pawl:1 " + base64.StdEncoding.EncodeToString(encoded) + " -->\n\n"
}

// ReadMarker returns the marker in a body. It returns an empty marker if the body's marker is missing or damaged.
func ReadMarker(body string) *pawlv1.Marker {
	match := markerPattern.FindStringSubmatch(body)
	if match == nil {
		return &pawlv1.Marker{}
	}
	encoded, err := base64.StdEncoding.DecodeString(match[1])
	if err != nil {
		return &pawlv1.Marker{}
	}
	marker := &pawlv1.Marker{}
	if err := proto.Unmarshal(encoded, marker); err != nil {
		return &pawlv1.Marker{}
	}
	return marker
}

// PrependNote returns body with its marker replaced, and with a note from Pawl quoted at the top. The note takes
// the place of the verdict.
func PrependNote(body string, marker *pawlv1.Marker, note string) string {
	return formatMarker(marker) + "> " + strings.TrimSpace(note) + "\n\n" + verdictSection.remove(withoutMarker(body))
}

// WithMarker returns body with its marker replaced.
func WithMarker(body string, marker *pawlv1.Marker) string {
	return formatMarker(marker) + withoutMarker(body)
}

func withoutMarker(body string) string {
	if match := markerPattern.FindStringIndex(body); match != nil {
		return body[:match[0]] + body[match[1]:]
	}
	return body
}
