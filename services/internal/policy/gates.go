package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

// always is the window that is never closed, by which a setting undoes a broader one.
const always = "always"

// Freeze is whole days on which nothing that it matches moves.
type Freeze struct {
	// First and Last are midnights in UTC, and stand for those days in each cluster's zone.
	First, Last time.Time
	Reason      string
	At          *pawlv1.Location

	match Match
}

// Wave is releases that take a version before those of later waves.
type Wave struct {
	Name string
	// Rank counts from 0.
	Rank int
	Soak time.Duration
	At   *pawlv1.Location

	match Match
}

// Zone is a time zone by name. The zero value is none.
type Zone struct{ *time.Location }

// UnmarshalText checks the name.
func (z *Zone) UnmarshalText(name []byte) (err error) {
	z.Location, err = schedule.ParseZone(string(name))
	return err
}

type windowSyntax struct {
	Cron     strictyaml.At[string] `yaml:"cron"`
	Duration strictyaml.At[string] `yaml:"duration"`
	Timezone strictyaml.At[string] `yaml:"timezone"`
	Margin   strictyaml.At[string] `yaml:"margin"`
}

type freezeSyntax struct {
	From     strictyaml.At[string] `yaml:"from"`
	Until    strictyaml.At[string] `yaml:"until"`
	Match    matchSyntax           `yaml:"match"`
	Optional bool                  `yaml:"optional"`
	Reason   string                `yaml:"reason"`
}

type waveSyntax struct {
	Name     string                `yaml:"name"`
	Match    matchSyntax           `yaml:"match"`
	Optional bool                  `yaml:"optional"`
	Soak     strictyaml.At[string] `yaml:"soak"`
}

func (r *fileReader) readWindows(written map[string]strictyaml.At[windowSyntax]) map[string]*schedule.Window {
	windows := map[string]*schedule.Window{}
	for name, at := range written {
		w := at.Value
		if name == always || isInline(name) {
			r.fail(at.Line, fmt.Sprintf("%q cannot be a window's name; use one word, other than %s", name, always))
		}
		var err error
		windows[name], err = schedule.Spec{Cron: w.Cron.Value, Duration: w.Duration.Value, Zone: w.Timezone.Value, Margin: w.Margin.Value}.Parse()
		if fault, isOfField := errors.AsType[*schedule.FieldError](err); isOfField {
			lines := map[string]int{"cron": w.Cron.Line, "duration": w.Duration.Line, "timezone": w.Timezone.Line, "margin": w.Margin.Line}
			r.fail(cmp.Or(lines[fault.Field], at.Line), fmt.Sprintf("window %s: %s: %v", name, fault.Field, err))
		}
	}
	return windows
}

func isInline(window string) bool { return strings.ContainsAny(window, " *@") }

func (r *fileReader) readFreeze(at strictyaml.At[freezeSyntax]) *Freeze {
	written := at.Value
	date := func(key string, value strictyaml.At[string]) time.Time {
		day, err := schedule.ParseDate(value.Value)
		if value.Line == 0 {
			r.fail(at.Line, fmt.Sprintf("a freeze needs %s, a date such as 2027-11-22", key))
		} else if err != nil {
			r.fail(value.Line, key+": "+err.Error())
		}
		return day
	}
	guard := r.readGuard("freeze", at.Line, written.Match, written.Optional)
	freeze := &Freeze{
		First: date("from", written.From), Last: date("until", written.Until),
		Reason: text.Line(written.Reason), At: problem.At(FileName, at.Line), match: guard.Match,
	}
	guard.Ends = freeze.Last.Add(lastDayEnds)
	if !freeze.Last.IsZero() && freeze.Last.Before(freeze.First) {
		r.fail(written.Until.Line, fmt.Sprintf("the freeze ends on %s, before it starts on %s", written.Until.Value, written.From.Value))
	}
	return freeze
}

func (r *fileReader) readWaves(written []strictyaml.At[waveSyntax]) (waves []*Wave) {
	for rank, at := range written {
		guard := r.readGuard("wave", at.Line, at.Value.Match, at.Value.Optional)
		wave := &Wave{Name: text.Line(at.Value.Name), Rank: rank, At: problem.At(FileName, at.Line), match: guard.Match}
		guard.Wave = wave
		switch {
		case wave.Name == "":
			r.fail(at.Line, "a wave needs a name")
		case slices.ContainsFunc(waves, func(other *Wave) bool { return other.Name == wave.Name }):
			r.fail(at.Line, fmt.Sprintf("there is already a wave named %q", wave.Name))
		case wave.match.Update != nil:
			r.fail(at.Line, "a wave cannot match update; to let some updates skip the waves, give a rule waves: false")
		}
		if soak := at.Value.Soak; soak.Line > 0 {
			var err error
			wave.Soak, err = schedule.ParseDuration(soak.Value)
			if err != nil {
				r.fail(soak.Line, "soak: "+err.Error())
			}
		}
		waves = append(waves, wave)
	}
	return waves
}

// Window returns the one that a setting names or spells, or nil if it has none.
func (f *File) Window(setting Setting) (*schedule.Window, error) {
	window, isNamed := f.windows[setting.Text]
	switch {
	case isNamed:
		return window, nil
	case setting.window != nil || setting.Text == "" || setting.Text == always:
		return setting.window, nil
	case len(f.windows) == 0:
		return nil, fmt.Errorf(`there is no window %q; name it under windows in %s, or write "CRON for DURATION [ZONE]"`, setting.Text, FileName)
	}
	return nil, fmt.Errorf("there is no window %q in %s; %s", setting.Text, FileName, text.Suggest(setting.Text, append(slices.Sorted(maps.Keys(f.windows)), always)))
}

// Freezes returns those that match an update, past and future.
func (f *File) Freezes(subject Subject) []*Freeze {
	return slices.DeleteFunc(slices.Clone(f.freezes), func(freeze *Freeze) bool { return !freeze.match.Fits(subject) })
}

// WaveOf returns the first that matches, or nil.
func (f *File) WaveOf(subject Subject) *Wave {
	if i := slices.IndexFunc(f.Waves, func(wave *Wave) bool { return wave.match.Fits(subject) }); i >= 0 {
		return f.Waves[i]
	}
	return nil
}

// ZoneOf returns a cluster's time zone, which is UTC unless it is given one.
func (f *File) ZoneOf(cluster string) *time.Location {
	zone := time.UTC
	for _, described := range f.Describing(cluster) {
		zone = cmp.Or(described.Timezone.Location, zone)
	}
	return zone
}
