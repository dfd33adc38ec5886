package commitmsg

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/sanitize"
)

// formatVersion is the value of the Pawl-Format trailer. It is raised when the trailers change in a way that older
// programs would misread.
const formatVersion = 1

// Trailers is the machine-readable end of a commit message.
type Trailers struct {
	// Round is the id of the round that made the commit.
	Round string
	// Store is the id of the installation's store. It is empty for a commit by a single command.
	Store string
	Pins  []Pin
}

// Pin is one pin that a commit moves. Its JSON is the value of a Pawl-Update trailer, and is a stored format.
type Pin struct {
	ID       string   `json:"id"`
	Kind     string   `json:"kind"`
	Name     string   `json:"name"`
	From     string   `json:"from"`
	To       string   `json:"to"`
	Digest   string   `json:"digest,omitempty"`
	Source   string   `json:"source"`
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Policy   string   `json:"policy"`
	Clusters []string `json:"clusters"`
	// OtherCharts and OtherImages are the charts or images, other than Name, whose version the pin sets.
	OtherCharts []string `json:"otherCharts,omitempty"`
	OtherImages []string `json:"otherImages,omitempty"`
	// OtherFiles are the edited files other than File.
	OtherFiles []string `json:"otherFiles,omitempty"`
	// Preflight is passed, unverified, failed or skipped.
	Preflight string `json:"preflight,omitempty"`
	// Remarks appear in the message's text, and not in the trailer.
	Remarks  []string `json:"-"`
	Group    string   `json:"group,omitempty"`
	Rollback bool     `json:"rollback,omitempty"`
	// Forced is true for a rollback that was to go ahead whatever its preflight found.
	Forced bool `json:"forced,omitempty"`
	// ValueEdits are the edits that the commit makes to the releases' values, so that they suit the new version.
	ValueEdits []ValueEdit `json:"valueEdits,omitempty"`
	// Applications are the releases or workloads that the pin feeds, and Bundle is the bundle of patch updates, if any.
	Applications []string `json:"applications,omitempty"`
	Bundle       string   `json:"bundle,omitempty"`
}

// ValueEdit is one edit of a release's values. Its JSON is a stored format.
type ValueEdit struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Action is move, copy, delete or set.
	Action string `json:"action"`
	Path   string `json:"path"`
	// To is where a value is moved or copied to, and Conversion how it changes on the way.
	To         string `json:"to,omitempty"`
	Conversion string `json:"conversion,omitempty"`
	// Value is the value that is set, as JSON.
	Value string `json:"value,omitempty"`
	// Description appears in the message's text, and not in the trailer.
	Description string `json:"-"`
}

const (
	chartKind = "chart"
	imageKind = "image"
)

// names returns the distinct names that the pins of one kind move, sorted.
func (t Trailers) names(kind string) []string {
	var names []string
	for _, pin := range t.Pins {
		if pin.Kind == kind {
			names = append(names, pin.Name)
			names = append(names, pin.OtherCharts...)
			names = append(names, pin.OtherImages...)
		}
	}
	return lists.Set(names)
}

// Charts returns every chart that the commit moves.
func (t Trailers) Charts() []string { return t.names(chartKind) }

// Images returns the repository of every image that the commit moves.
func (t Trailers) Images() []string { return t.names(imageKind) }

// Leading returns the pins that the commit is named after: the chart pins, or all pins if it moves no chart.
func (t Trailers) Leading() []Pin {
	chartPins := slices.DeleteFunc(slices.Clone(t.Pins), func(pin Pin) bool { return pin.Kind != chartKind })
	if len(chartPins) > 0 {
		return chartPins
	}
	return t.Pins
}

// Name returns what the commit is named after: its group, or else its charts, or else its images.
func (t Trailers) Name() string {
	return cmp.Or(t.Pins[0].Group, strings.Join(t.Charts(), ", "), strings.Join(t.Images(), ", "))
}

// Preflight returns the weakest of the pins' verdicts.
func (t Trailers) Preflight() string {
	strongestFirst := []string{"passed", "skipped", "unverified", "failed"}
	weakest := slices.MaxFunc(t.Pins, func(a, b Pin) int {
		return slices.Index(strongestFirst, a.Preflight) - slices.Index(strongestFirst, b.Preflight)
	})
	return weakest.Preflight
}

// To returns the new versions of the leading pins, separated by commas.
func (t Trailers) To() string {
	return strings.Join(lists.Set(lists.Map(t.Leading(), Pin.Target)), ", ")
}

// Target returns the new version. If only the digest has moved, the start of the new digest is appended.
func (p Pin) Target() string {
	if p.From == p.To {
		return text.WithDigest(p.To, p.Digest)
	}
	return p.To
}

// format returns the last paragraph of the commit message.
func (t Trailers) format() (string, error) {
	var block strings.Builder
	fmt.Fprintf(&block, "Pawl-Format: %d\nPawl-Round: %s\n", formatVersion, t.Round)
	if t.Store != "" {
		fmt.Fprintf(&block, "Pawl-Store: %s\n", t.Store)
	}
	encoder := json.NewEncoder(&block)
	encoder.SetEscapeHTML(false)
	for _, pin := range t.Pins {
		block.WriteString("Pawl-Update: ")
		if err := encoder.Encode(pin); err != nil {
			return "", err
		}
	}
	return sanitize.JSON(block.String()), nil
}

// ReadTrailers reads the last paragraph of a message. It returns false for a commit
// that is not Pawl's, or whose trailers are damaged or of another format.
func ReadTrailers(message string) (Trailers, bool) {
	paragraphs := strings.Split(strings.TrimSpace(message), "\n\n")
	var trailers Trailers
	isKnownFormat := false
	for line := range strings.SplitSeq(paragraphs[len(paragraphs)-1], "\n") {
		key, value, _ := strings.Cut(line, ": ")
		switch key {
		case "Pawl-Format":
			isKnownFormat = value == strconv.Itoa(formatVersion)
		case "Pawl-Round":
			trailers.Round = value
		case "Pawl-Store":
			trailers.Store = value
		case "Pawl-Update":
			var pin Pin
			if json.Unmarshal([]byte(value), &pin) != nil {
				return Trailers{}, false
			}
			trailers.Pins = append(trailers.Pins, pin)
		}
	}
	return trailers, isKnownFormat && len(trailers.Pins) > 0
}
