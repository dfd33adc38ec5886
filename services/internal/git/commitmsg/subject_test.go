package commitmsg_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
)

func TestTheSubjectNamesTheApplicationAndWhatMoves(t *testing.T) {
	pin := func(kind, name, to, applications string) commitmsg.Pin {
		return commitmsg.Pin{Kind: kind, Name: name, From: "0", To: to, Applications: strings.Fields(applications)}
	}
	bundled := func(pin commitmsg.Pin) commitmsg.Pin {
		pin.Bundle = "media"
		return pin
	}
	shop := pin("chart", "shop", "1.4.9", "shop")
	rollback := pin("chart", "template", "5.0.0", "books")
	rollback.Rollback = true
	cases := map[string][]commitmsg.Pin{
		"Update shop chart to 1.4.9":                        {shop, shop},
		"Update shop chart to 1.4.9, 1.5.0":                 {shop, pin("chart", "shop", "1.5.0", "shop")},
		"Update shop image to 2.1":                          {pin("image", "r.example/acme/shop", "2.1", "shop")},
		"Update shop chart to 1.4.9 and image to 2.1":       {shop, pin("image", "r.example/shop", "2.1", "shop")},
		"Update shop: redis image to 7.4":                   {pin("image", "redis", "7.4", "shop")},
		"Roll back books: template chart to 5.0.0":          {rollback},
		"Update template chart to 5.1.1 for a and b":        {pin("chart", "template", "5.1.1", "a b")},
		"Update template chart to 5.1.1 for 4 applications": {pin("chart", "template", "5.1.1", "a b c d")},
		"Update shop chart to 1.4.9, a image to 1 and 2 more": {
			shop, pin("image", "a", "1", "shop"), pin("image", "b", "1", "shop"), pin("image", "c", "1", "shop"),
		},
		"Update media bundle: 2 patch updates for books and shop": {
			bundled(shop), bundled(pin("image", "b", "1.0.1", "books")),
		},
	}
	for want, pins := range cases {
		message := write(t, "", commitmsg.Trailers{Round: "r", Pins: pins})
		if got, _, _ := strings.Cut(message, "\n"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestATemplateCanNameTheApplications(t *testing.T) {
	trailers := sample()
	trailers.Pins[0].Applications = []string{"store"}
	got := write(t, `chore({{join .Applications ","}}): {{.Subject}}`, trailers)
	if want := "chore(store): Update store: shop chart to 1.4.9\n"; !strings.HasPrefix(got, want) {
		t.Errorf("got %q", got)
	}
}
