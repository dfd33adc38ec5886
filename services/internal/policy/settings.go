package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/imagetag"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// Key names a setting, as pawl.yaml spells it.
type Key string

// The settings.
const (
	KeyChart        Key = "chart"
	KeySkip         Key = "skip"
	KeyHold         Key = "hold"
	KeyAccept       Key = "accept"
	KeyWindow       Key = "window"
	KeyMinAge       Key = "minAge"
	KeyGroup        Key = "group"
	KeyPreflight    Key = "preflight"
	KeyDelivery     Key = "delivery"
	KeyWaves        Key = "waves"
	KeyImages       Key = "images"
	KeyImageOrder   Key = "imageOrder"
	KeyTakeOver     Key = "takeOver"
	KeyAutoRollback Key = "autoRollback"
	KeyAutoMerge    Key = "autoMerge"
)

// Setting is one checked value and where it was written.
type Setting struct {
	Text   string
	Origin string
	// At is nil for a default.
	At *pawlv1.Location
	// Annotation is the key that it was written under, unless it is from a rule.
	Annotation string
	// Range is set for KeyChart, Image for KeyImages, and Skip for KeySkip and KeyIgnoreRollback.
	Range Range
	Image Image
	Skip  Skip
	// Age is set for KeyMinAge.
	Age time.Duration

	// window is set for one that is spelled out rather than named.
	window *schedule.Window
}

// Settings is the policy of one chart or image.
type Settings map[Key]Setting

// The deliveries other than a commit.
const (
	DeliveryRequest = "pull-request"
	DeliveryCluster = "cluster"
)

var choices = map[Key][]string{
	KeyPreflight:  {"on", "strict", "warn", "off"},
	KeyDelivery:   {"commit", DeliveryRequest, DeliveryCluster},
	KeyImageOrder: {string(Newest), string(Numerical), string(Alphabetical), string(Semver)},
}

func newSetting(value string, at *pawlv1.Location) Setting {
	if at == nil {
		return Setting{Text: text.Line(value), Origin: "--policy"}
	}
	return Setting{Text: text.Line(value), Origin: problem.Where(at), At: at}
}

// Set checks value and stores it under key. at is nil for the default policy.
func (s Settings) Set(key Key, value string, at *pawlv1.Location) error {
	setting := newSetting(value, at)
	var err error
	switch {
	case key == KeyChart:
		setting.Range, err = ParseRange(value)
	case key == KeyImages && (value == "off" || value == "false"):
		setting.Text = ""
	case key == KeyImages:
		setting.Image, err = ParseImage(value)
	case key == KeySkip, key == KeyIgnoreRollback:
		setting.Skip, err = ParseSkip(value)
	case key == KeyMinAge:
		setting.Age, err = schedule.ParseDuration(value)
	case key == KeyWindow && isInline(setting.Text):
		setting.window, err = schedule.ParseInline(value)
	case key == KeyWindow && setting.Text == "":
		err = errors.New(`it takes a window's name, "CRON for DURATION [ZONE]", or ` + always)
	case key == KeyAccept && setting.Text != "":
		if _, fault := ParseVersion(setting.Text); fault != nil {
			err = fmt.Errorf("%q is not a version; it takes exactly one", value)
		}
	case key == KeyHold && strings.EqualFold(value, "false"):
		err = errors.New(`it takes a reason, so "false" would hold too; remove it instead`)
	case choices[key] != nil && !slices.Contains(choices[key], value):
		err = fmt.Errorf("%q is not valid; %s", value, text.Suggest(value, choices[key]))
	}
	if err == nil {
		s[key] = setting
	}
	return err
}

// setForImage is Set, but lets skip, accept and ignore-rollback name tags that are no versions.
func (s Settings) setForImage(key Key, value string, at *pawlv1.Location) error {
	err := s.Set(key, value, at)
	if key != KeySkip && key != KeyAccept && key != KeyIgnoreRollback {
		return err
	}
	var tags, ranges []string
	for part := range strings.SplitSeq(value, "||") {
		part = strings.TrimSpace(part)
		if _, fault := ParseSkip(part); fault == nil || !imagetag.IsValid(part) {
			ranges = append(ranges, part)
		}
		tags = append(tags, part)
	}
	skip, fault := ParseSkip(strings.Join(ranges, "||"))
	if err != nil && (fault != nil || key == KeyAccept && !imagetag.IsValid(value)) {
		return err
	}
	setting := newSetting(value, at)
	skip.tags = tags
	setting.Skip = skip
	s[key] = setting
	return nil
}
