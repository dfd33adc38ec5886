package ui

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// Format is a way to print results. It is a flag's value.
type Format string

// The formats.
const (
	Table    Format = "table"
	JSON     Format = "json"
	YAML     Format = "yaml"
	Markdown Format = "markdown"
	// GitHub is the workflow commands that annotate a pull request's files.
	GitHub Format = "github"
)

// Formats names them all.
var Formats = []string{string(Table), string(JSON), string(YAML), string(Markdown), string(GitHub)}

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Set implements pflag.Value.
func (f *Format) Set(name string) error {
	if !slices.Contains(Formats, name) {
		return errors.New(text.Suggest(name, Formats))
	}
	*f = Format(name)
	return nil
}

// parsed is a flag that has no default to show.
type parsed struct {
	kind string
	set  func(string) error
}

func (parsed) String() string           { return "" }
func (p parsed) Type() string           { return p.kind }
func (p parsed) Set(value string) error { return p.set(value) }

// Duration is a flag for a positive duration.
func Duration(target *time.Duration) pflag.Value {
	return parsed{"duration", func(value string) (err error) {
		*target, err = schedule.ParseDuration(value)
		if err != nil || *target <= 0 {
			return errors.New("expected a duration such as 30s or 5m")
		}
		return nil
	}}
}

// Time is a flag for a moment.
func Time(target *time.Time) pflag.Value {
	return parsed{"time", func(value string) (err error) {
		*target, err = time.Parse(time.RFC3339, value)
		if err != nil {
			return errors.New("expected a time such as 2027-01-09T01:00:00Z")
		}
		return nil
	}}
}

// Gates is a flag for gates' names, which may be repeated or joined by commas.
func Gates(target *[]pawlv1.Gate) pflag.Value {
	return parsed{"gates", func(value string) error {
		for name := range strings.SplitSeq(value, ",") {
			gate, err := text.ParseGate(strings.TrimSpace(name))
			if err != nil {
				return err
			}
			*target = append(*target, gate)
		}
		return nil
	}}
}
