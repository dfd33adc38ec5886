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

// Key is the name of a setting, as it is written in pawl.yaml.
type Key string

// The keys that a rule can set. docs/policy.md describes them.
const (
	KeyChart         Key = "chart"
	KeySkip          Key = "skip"
	KeyHold          Key = "hold"
	KeyAccept        Key = "accept"
	KeyWindow        Key = "window"
	KeyMinAge        Key = "minAge"
	KeyStep          Key = "step"
	KeyStepPause     Key = "stepPause"
	KeyGroup         Key = "group"
	KeyPreflight     Key = "preflight"
	KeyDelivery      Key = "delivery"
	KeyFix           Key = "fix"
	KeyWaves         Key = "waves"
	KeyImages        Key = "images"
	KeyImageOrder    Key = "imageOrder"
	KeyTakeOver      Key = "takeOver"
	KeyAutoRollback  Key = "autoRollback"
	KeyAutoMerge     Key = "autoMerge"
	KeyBundlePatches Key = "bundlePatches"
)

// Setting is one validated value, together with where it was written.
type Setting struct {
	// Text is the value on one line. For KeyImages it is "" if updates are turned off.
	Text string
	// Origin is "file:line", or "--policy" for the default policy.
	Origin string
	// At is nil for the default policy.
	At *pawlv1.Location
	// Annotation is the key of the annotation that made the setting, or "" if no annotation made it.
	Annotation string
	// IsMarked is true if the setting comes from the ImagePolicy that the line of the pin names.
	IsMarked bool

	// Range is set for KeyChart.
	Range Range
	// Image is set for KeyImages.
	Image Image
	// Skip is set for KeySkip and KeyIgnoreRollback.
	Skip Skip
	// Age is set for KeyMinAge and KeyStepPause.
	Age time.Duration
	// inlineWindow is set for KeyWindow if the value is a schedule rather than the name of a window.
	inlineWindow *schedule.Window
}

// Settings is the policy of one chart or image.
type Settings map[Key]Setting

// The values of KeyDelivery other than the default, which is a commit.
const (
	DeliveryPullRequest = "pull-request"
	DeliveryCluster     = "cluster"
)

// FixOff is the value of KeyFix that opens no pull requests for blocked upgrades.
const FixOff = "off"

// BundleOff is the value of KeyBundlePatches that leaves each patch update with its application.
const BundleOff = "off"

// allowedValues lists the values of each setting that is an enumeration.
var allowedValues = map[Key][]string{
	KeyPreflight:  {"on", "strict", "warn", "off"},
	KeyStep:       {Minor.String(), Major.String(), "off"},
	KeyDelivery:   {"commit", DeliveryPullRequest, DeliveryCluster},
	KeyFix:        {DeliveryPullRequest, FixOff},
	KeyImageOrder: {string(Newest), string(Numerical), string(Alphabetical), string(Semver)},
}

// Set validates value and stores it under key. at is nil for the default policy.
func (s Settings) Set(key Key, value string, at *pawlv1.Location) error {
	setting, err := parseSetting(key, value, at)
	if err != nil {
		return err
	}
	s[key] = setting
	return nil
}

func newSetting(value string, at *pawlv1.Location) Setting {
	if at == nil {
		return Setting{Text: text.Line(value), Origin: "--policy"}
	}
	return Setting{Text: text.Line(value), Origin: problem.Where(at), At: at}
}

// parseSetting validates a value for key. The setting is meaningless if there is an error.
func parseSetting(key Key, value string, at *pawlv1.Location) (Setting, error) {
	setting := newSetting(value, at)
	var err error
	switch key {
	case KeyChart:
		setting.Range, err = ParseRange(value)
	case KeyImages:
		if value == "off" || value == "false" {
			setting.Text = ""
		} else {
			setting.Image, err = ParseImage(value)
		}
	case KeySkip, KeyIgnoreRollback:
		setting.Skip, err = ParseSkip(value)
	case KeyMinAge, KeyStepPause:
		setting.Age, err = schedule.ParseDuration(value)
	case KeyWindow:
		if isInlineWindow(setting.Text) {
			setting.inlineWindow, err = schedule.ParseInline(value)
		} else if setting.Text == "" {
			err = errors.New(`the value is empty; write a window's name, "CRON for DURATION [ZONE]", or ` + alwaysOpen)
		}
	case KeyAccept:
		if setting.Text != "" && !isVersion(setting.Text) {
			err = fmt.Errorf("%q is not a version; it takes exactly one", value)
		}
	case KeyBundlePatches:
		if slices.Contains([]string{"", "true", "false"}, strings.ToLower(setting.Text)) {
			err = fmt.Errorf("%q is not valid; write a name for the bundle, such as patches, or %s", value, BundleOff)
		}
	case KeyHold:
		if strings.EqualFold(value, "false") {
			err = errors.New(`any value is a reason to hold, even "false"; remove the hold to allow updates`)
		}
	default:
		if allowed := allowedValues[key]; allowed != nil && !slices.Contains(allowed, value) {
			err = fmt.Errorf("%q is not valid; %s", value, text.Suggest(value, allowed))
		}
	}
	return setting, err
}

// parseImageSetting is parseSetting for a setting that applies only to images. There, skip, accept and
// ignore-rollback may also name tags that are not versions.
func parseImageSetting(key Key, value string, at *pawlv1.Location) (Setting, error) {
	setting, versionErr := parseSetting(key, value, at)
	if key != KeySkip && key != KeyAccept && key != KeyIgnoreRollback {
		return setting, versionErr
	}
	skip, isValidForImage := parseTagSkip(value)
	if key == KeyAccept && !imagetag.IsValid(value) {
		isValidForImage = false // accept takes only one tag
	}
	if versionErr != nil && !isValidForImage {
		return Setting{}, versionErr
	}
	setting.Skip = skip
	return setting, nil
}
