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

// Format is an output format. It implements pflag.Value, for the --output flag.
type Format string

// The output formats.
const (
	Table    Format = "table"
	JSON     Format = "json"
	YAML     Format = "yaml"
	Markdown Format = "markdown"
	// GitHub prints GitHub Actions workflow commands, which annotate a pull request's files.
	GitHub Format = "github"
)

// Formats lists the names of all output formats.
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

// funcFlag is a pflag.Value that hands its argument to a function. It shows no default in the help.
type funcFlag struct {
	typeName string
	set      func(string) error
}

func (funcFlag) String() string           { return "" }
func (f funcFlag) Type() string           { return f.typeName }
func (f funcFlag) Set(value string) error { return f.set(value) }

// DurationFlag returns a flag value that stores a positive duration in target.
func DurationFlag(target *time.Duration) pflag.Value {
	return funcFlag{typeName: "duration", set: func(value string) error {
		duration, err := schedule.ParseDuration(value)
		if err != nil || duration <= 0 {
			return errors.New("expected a duration such as 30s or 5m")
		}
		*target = duration
		return nil
	}}
}

// TimeFlag returns a flag value that stores an RFC 3339 time in target.
func TimeFlag(target *time.Time) pflag.Value {
	return funcFlag{typeName: "time", set: func(value string) error {
		parsed, err := time.Parse(time.RFC3339, value)
		if err != nil {
			return errors.New("expected a time such as 2027-01-09T01:00:00Z")
		}
		*target = parsed
		return nil
	}}
}

// GatesFlag returns a flag value that appends gates to target. The flag may be repeated, and each argument may have
// several names joined by commas.
func GatesFlag(target *[]pawlv1.Gate) pflag.Value {
	return funcFlag{typeName: "gates", set: func(value string) error {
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
