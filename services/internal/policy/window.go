package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

// alwaysOpen is the name of a built-in window that never closes. A setting uses it to undo a window that a weaker
// setting has set.
const alwaysOpen = "always"

// windowSyntax is a named window as it is written in pawl.yaml.
type windowSyntax struct {
	Cron     strictyaml.At[string] `yaml:"cron"`
	Duration strictyaml.At[string] `yaml:"duration"`
	Timezone strictyaml.At[string] `yaml:"timezone"`
	Margin   strictyaml.At[string] `yaml:"margin"`
}

func (r *fileReader) readWindows(entries map[string]strictyaml.At[windowSyntax]) map[string]*schedule.Window {
	windows := map[string]*schedule.Window{}
	for name, entry := range entries {
		windows[name] = r.readWindow(name, entry.Value, entry.Line)
	}
	return windows
}

func (r *fileReader) readWindow(name string, written windowSyntax, line int) *schedule.Window {
	if name == alwaysOpen || isInlineWindow(name) {
		r.fail(line, fmt.Sprintf("%q cannot be a window's name; use one word, other than %s", name, alwaysOpen))
	}
	spec := schedule.Spec{
		Cron:     written.Cron.Value,
		Duration: written.Duration.Value,
		Zone:     written.Timezone.Value,
		Margin:   written.Margin.Value,
	}
	window, err := spec.Parse()
	if fieldErr, ok := errors.AsType[*schedule.FieldError](err); ok {
		fieldLines := map[string]int{
			schedule.FieldCron:     written.Cron.Line,
			schedule.FieldDuration: written.Duration.Line,
			schedule.FieldTimezone: written.Timezone.Line,
			schedule.FieldMargin:   written.Margin.Line,
		}
		r.fail(cmp.Or(fieldLines[fieldErr.Field], line), fmt.Sprintf("window %s: %s: %v", name, fieldErr.Field, err))
	}
	return window
}

// isInlineWindow reports whether the value of a window setting is a schedule rather than the name of a window.
func isInlineWindow(value string) bool { return strings.ContainsAny(value, " *@") }

// Window returns the window that a setting names or gives inline. It returns nil if the setting is empty or "always".
func (f *File) Window(setting Setting) (*schedule.Window, error) {
	if member := f.members[setting.Member()]; member != nil {
		return member.Window(setting)
	}
	name := setting.Text
	if window, ok := f.windows[name]; ok {
		return window, nil
	}
	if setting.inlineWindow != nil || name == "" || name == alwaysOpen {
		return setting.inlineWindow, nil
	}
	if len(f.windows) == 0 {
		return nil, fmt.Errorf(`there is no window %q; name it under windows in %s, `+
			`or write "CRON for DURATION [ZONE]"`, name, FileName)
	}
	known := append(slices.Sorted(maps.Keys(f.windows)), alwaysOpen)
	return nil, fmt.Errorf("there is no window %q in %s; %s", name, FileName, text.Suggest(name, known))
}
