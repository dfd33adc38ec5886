package world

import (
	"io"
	"net/http"
	"strconv"
	"strings"
)

// fetch sends a request and returns the reply's body. It ends the test unless the reply has the status want.
func fetch(t T, method, url string, header http.Header, body string, want int) string {
	t.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	Must(t, err)
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	Must(t, err)
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	Must(t, err)
	if response.StatusCode != want {
		t.Fatalf("%s %s: %s\n%s", method, url, response.Status, answer)
	}
	return string(answer)
}

// Get returns the body of a page that must answer 200.
func Get(t T, url string) string {
	t.Helper()
	return fetch(t, http.MethodGet, url, http.Header{}, "", http.StatusOK)
}

// SendWebhook posts a webhook, and ends the test unless Pawl answers 202, which means that a scan starts.
func SendWebhook(t T, url string, header http.Header, body string) {
	t.Helper()
	fetch(t, http.MethodPost, url, header, body, http.StatusAccepted)
}

// Metrics is a page of metrics in Prometheus's text format.
type Metrics string

// Scrape fetches the metrics of the process whose --http flag is address.
func Scrape(t T, address string) Metrics {
	t.Helper()
	return Metrics(Get(t, "http://"+address+"/metrics"))
}

// Sum adds up all series of a metric, whatever their labels.
func (m Metrics) Sum(name string) (sum float64) {
	for line := range strings.Lines(string(m)) {
		if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			lastField := line[strings.LastIndexByte(line, ' '):]
			value, _ := strconv.ParseFloat(strings.TrimSpace(lastField), 64)
			sum += value
		}
	}
	return sum
}
