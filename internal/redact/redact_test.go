package redact_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/redact"
)

func TestText(t *testing.T) {
	for message, want := range map[string]string{
		`get "https://charts.example/a?token=T": EOF`:               `get "https://charts.example/a": EOF`,
		"https://u:p@charts.example/a#b: refused":                   "https://charts.example/a: refused",
		"(https://TOKEN@charts.example), oci://u:p@r/a":             "(https://charts.example), oci://r/a",
		"ssh://git:p@git.example/a":                                 "ssh://git@git.example/a",
		"https://cdn.example/gh/a/b@main/charts":                    "https://cdn.example/gh/a/b@main/charts",
		"http://127.0.0.1:8080/b@main?user=a@b":                     "http://127.0.0.1:8080/b@main",
		"oci://reg.example:5000/a@sha256:00":                        "oci://reg.example:5000/a@sha256:00",
		"https://charts.example:8443/?user=a@b&token=T":             "https://…",
		"it must start with https://, http:// or oci:// and a host": "it must start with https://, http:// or oci:// and a host",
	} {
		if got := redact.Text(message); got != want {
			t.Errorf("%s becomes %s, want %s", message, got, want)
		}
	}
}

func TestNoPartOfAPasswordIsLeft(t *testing.T) {
	for _, user := range []string{"reader", "first.last", "me@corp.example"} {
		for _, start := range []string{"", "HEAD", "4711", "HEAD@x"} {
			for _, separator := range []string{"/", "#", ",", "?", "%", "@", ":", "'", "/a#b"} {
				address := "https://" + user + ":" + start + separator + "TAIL@charts.example/stable"
				got := redact.Text("cannot read " + address + ": refused")
				if strings.Contains(got, "HEAD") || strings.Contains(got, "4711") || strings.Contains(got, "TAIL") {
					t.Errorf("%s becomes %s", address, got)
				}
			}
		}
	}
}
