package relaycmd

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/internal/relay"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

func TestTheAlertsNameOnlyWhatTheRelayExports(t *testing.T) {
	server, door := must(relay.Listen("127.0.0.1:0", ghost.RelayID{1}, slog.New(slog.DiscardHandler))), openDoor(t, "127.0.0.1:0")
	defer server.Close()
	defer door.close()
	page := httptest.NewRecorder()
	newMetrics(server, door).http.Handler.ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	_, countsOverflows := server.Overflows()

	rules := string(must(os.ReadFile("../../../installers/relay/alerts.yaml")))
	named := regexp.MustCompile(`(`+metricsPrefix+`\w+)(?:\{(\w+)=~?"(.*?)"\})?`).FindAllStringSubmatch(rules, -1)
	if len(named) == 0 {
		t.Fatal("the rules name no metric")
	}
	for _, match := range named {
		for value := range strings.SplitSeq(match[3], "|") {
			series := `(?m)^` + match[1] + `[ {]`
			if value != "" {
				series += match[2] + `="` + value + `"`
			}
			if !regexp.MustCompile(series).Match(page.Body.Bytes()) && (value != "socket_full" || countsOverflows) {
				t.Errorf("the relay has no %s %s", match[1], value)
			}
		}
	}
}
