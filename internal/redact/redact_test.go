package redact_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/redact"
)

func TestText(t *testing.T) {
	for _, test := range []struct{ name, message, want string }{
		{"a query", `get "https://charts.example/a?token=T": EOF`, `get "https://charts.example/a": EOF`},
		{"a login and a fragment", "https://u:p@charts.example/a#b: refused", "https://charts.example/a: refused"},
		{"two URLs", "(https://TOKEN@charts.example), oci://u:p@r/a", "(https://charts.example), oci://r/a"},
		{"an SSH user", "ssh://git:p@git.example/a", "ssh://git@git.example/a"},
		{"an @ in the path", "https://cdn.example/gh/a/b@main/charts", "https://cdn.example/gh/a/b@main/charts"},
		{"an @ after an IP address", "http://127.0.0.1:8080/b@main?user=a@b", "http://127.0.0.1:8080/b@main"},
		{"a digest", "oci://reg.example:5000/a@sha256:00", "oci://reg.example:5000/a@sha256:00"},
		{"an ambiguous @ in the query", "https://charts.example:8443/?user=a@b&token=T", "https://…"},
		{
			"only schemes",
			"it must start with https://, http:// or oci:// and a host",
			"it must start with https://, http:// or oci:// and a host",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := redact.Text(test.message); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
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
