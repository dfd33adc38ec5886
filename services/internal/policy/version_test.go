package policy_test

import (
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"

	"github.com/pawl-dev/pawl/services/internal/policy"
)

func TestRangeAllows(t *testing.T) {
	for _, c := range []struct{ policy, current, allowed, refused string }{
		{"~1.4", "1.4.2", "1.4.9", "1.5.0 1.4.10-rc.1"},
		{"1.1.*", "1.1.0", "1.1.7", "1.2.0"},
		{">=2 <4", "1.0.0", "2.0.0 3.9.9", "1.9.0 4.0.0"},
		{"*", "1.0.0", "9.0.0", "9.0.0-beta"},
		{"semver:^1.2", "1.2.0", "1.9.0", "2.0.0"},
		{">=1.0.0-0 <2", "1.0.0", "1.5.0-rc.1", "2.1.0"},
		{"patch", "1.4.2", "1.4.9", "1.5.0 2.0.0 1.4.3-rc.1"},
		{"minor", "1.4.2", "1.4.9 1.5.0", "2.0.0"},
		{"major", "1.4.2", "1.4.9 1.5.0 2.0.0", "2.0.0-rc.1"},
		{"minor", "0.4.2", "0.4.9", "0.5.0 1.0.0"},
		{"major", "0.4.2", "0.5.0 1.0.0", ""},
	} {
		parsed, err := policy.ParseRange(c.policy)
		if err != nil {
			t.Fatal(err)
		}
		for want, candidates := range map[bool]string{true: c.allowed, false: c.refused} {
			for candidate := range strings.FieldsSeq(candidates) {
				if parsed.Allows(semver.MustParse(c.current), semver.MustParse(candidate)) != want {
					t.Errorf("%s from %s allows %s: want %t", c.policy, c.current, candidate, want)
				}
			}
		}
	}
}

func TestInvalidRangeSaysWhatToWrite(t *testing.T) {
	for written, want := range map[string]string{
		"":         "use a range",
		"minr":     `did you mean "minor"`,
		"~one":     "use a range",
		"glob:1.*": "for images only",
	} {
		if _, err := policy.ParseRange(written); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", written, err, want)
		}
	}
}

func TestSkip(t *testing.T) {
	skip, err := policy.ParseSkip("1.4.8 || ~1.6 || >=2.0.0 <2.1.0")
	if err != nil {
		t.Fatal(err)
	}
	for version, want := range map[string]bool{
		"1.4.8":      true,
		"1.4.9":      false,
		"1.6.3":      true,
		"1.6.4-rc.1": true,
		"2.0.5":      true,
		"2.1.0":      false,
	} {
		if skip.Has(version, semver.MustParse(version)) != want {
			t.Errorf("skips %s: want %t", version, want)
		}
	}
	// This is a valid range that contains no version, so it would skip neither version.
	if _, err := policy.ParseSkip("1.4.8, 1.4.9"); err == nil {
		t.Error("a list joined by a comma was accepted")
	}
}
