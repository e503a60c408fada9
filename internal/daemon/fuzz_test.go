package daemon

import (
	"encoding/json"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/sys/statedir"
	"github.com/ghostlan/ghostlan/internal/wire/hostport"
	"github.com/ghostlan/ghostlan/internal/wire/safetext"
	"github.com/ghostlan/ghostlan/relayclient"
)

// FuzzStoredState covers the state files and, since one holds it, the checking
// of a connect request. It opens no socket.
func FuzzStoredState(f *testing.F) {
	const rooms = `{"version":1,"data":[{"relay":"192.0.2.1:40001","room":"SK8","port":5,"secret":"AAEC","session_id":7,` +
		`"address":"10.80.0.42","relay_address":"192.0.2.1:40001","relay_id":"0100000000000000","static_key":"AA=="}]}`
	f.Add(`{"version":1,"data":{"relay":"192.0.2.1","room":"SK8","name":"al","game_port":1,"fallback":["192.0.2.2:1"]}}`, rooms, "Bücher.example:1")
	f.Add(`{"version":1,"data":{"listen":":9","advertise":"a.example","room":"A","game_port":1,"secret":"AAAAAAAAAAAAAAAAAAAAAA=="}}`, rooms[:60], "[fe80::1%eth0]:2")
	f.Add(`{"version":3}`, "", "::ffff:192.0.2.1")
	dir := statedir.Dir(f.TempDir())
	f.Fuzz(func(t *testing.T, active, rooms, address string) {
		checkAddress(t, address)
		files := map[string]string{activeFile: active, visitsFile: rooms}
		for name, text := range files {
			if err := os.WriteFile(dir.File(name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		s, err := openStore(dir, false, slog.New(slog.DiscardHandler))
		for name, text := range files {
			kept, err := os.ReadFile(dir.File(name))
			if err != nil {
				kept, err = os.ReadFile(dir.File(name + ".damaged"))
			}
			if err != nil || string(kept) != text {
				t.Fatalf("%s was lost: %v", name, err)
			}
		}
		if err != nil {
			if !fault.Is(err, fault.Storage) || !strings.Contains(err.Error(), "newer") {
				t.Fatalf("the daemon would not start: %v", err)
			}
		} else if request, ok := s.active(); ok {
			checkRestorable(t, request, s.visit(placeOf(request)))
		} else if len(s.warnings()) == 0 {
			t.Fatal("the stored room was dropped without a word")
		}
	})
}

func checkRestorable(t *testing.T, request control.ConnectRequest, last visit) {
	config := clientConfig(request)
	config.Memory = last.Memory.Memory
	if _, err := relayclient.New(nil, config); err != nil && hasRelay(request) {
		t.Fatalf("%+v passed the check, but: %v", request, err)
	}
	if shown := request.Relay + request.Room + request.Name + request.Advertise; shown != safetext.Clean(shown) {
		t.Fatalf("status would print %q", shown)
	}
	if again, err := normalise(request); err != nil || !reflect.DeepEqual(again, request) {
		t.Fatalf("%+v became %+v, %v", request, again, err)
	}
	if _, err := json.Marshal(request); err != nil {
		t.Fatal(err)
	}
}

func checkAddress(t *testing.T, text string) {
	endpoint, err := hostport.Parse(text, 1)
	if err != nil {
		if message := err.Error(); strings.ContainsAny(message, "\x1b\r\n") {
			t.Fatalf("the error would print %q", message)
		}
		return
	}
	if again, err := hostport.Parse(endpoint.String(), 2); again != endpoint || endpoint.Host != safetext.Clean(endpoint.Host) {
		t.Fatalf("%q is %q, which is %q, %v", text, endpoint, again, err)
	}
}
