package report

import (
	"encoding/json/v2"
	"flag"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/autotune-dev/autotune/internal/testkit"
)

var screenshots = flag.String("screenshots", "", "a `folder` to keep a screenshot in")

// probe frames the page on a desk and on a phone, opens every row, and writes
// what it finds into its own title.
const probe = `<!doctype html>
<iframe src="/report" width="1100" height="2400"></iframe><iframe src="/report" width="390" height="2400"></iframe>
<script>onload = () => document.title = JSON.stringify([...document.querySelectorAll("iframe")].map(({contentDocument: page}) => {
  const all = selector => [...page.querySelectorAll(selector)];
  all("summary").forEach(row => row.click());
  const outside = (inner, outer) => inner.left < outer.left - 1 || inner.right > outer.right + 1 || inner.top < outer.top - 3 || inner.bottom > outer.bottom + 1;
  return {
    Text: page.body.innerText,
    Foreign: all("script, img").length,
    Overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    DeadLinks: all("a[href]").filter(a => !page.querySelector(a.getAttribute("href"))).length,
    Charts: all("svg").filter(svg => svg.getBoundingClientRect().height > 100).length,
    Clipped: all("svg *:not(title)").filter(e => outside(e.getBoundingClientRect(), e.ownerSVGElement.getBoundingClientRect())).map(e => e.outerHTML),
  };
}))</script>`

func TestThePageInABrowser(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	testkit.NeedToolkit(t, err)
	s := twoNights(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			_, _ = w.Write([]byte(probe))
		case "/report":
			if err := Write(w, s, DefaultLimit); err != nil {
				t.Error(err)
			}
		case "/favicon.ico": // the probe's
		default:
			t.Errorf("the page asked for %s", r.URL)
		}
	}))
	defer server.Close()
	args := strings.Fields("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking " +
		"--disable-component-update --disable-sync --window-size=1540,2500 --dump-dom")
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	if *screenshots != "" {
		args = append(args, "--screenshot="+filepath.Join(*screenshots, "report.png"))
	}
	dom, err := exec.CommandContext(t.Context(), chromium, append(args, "--user-data-dir="+t.TempDir(), server.URL)...).Output()
	testkit.Must(t, err)
	title := regexp.MustCompile(`(?s)<title>(.*)</title>`).FindSubmatch(dom)
	if title == nil {
		t.Fatalf("the probe did not run:\n%s", dom)
	}
	var views [2]struct {
		Text                                 string
		Foreign, Overflow, DeadLinks, Charts int
		Clipped                              []string
	}
	testkit.Must(t, json.Unmarshal([]byte(html.UnescapeString(string(title[1]))), &views))
	for i, v := range views {
		wantInOrder(t, v.Text, "Made-up card "+markup, "What tuning gained", "What failed", "compile error: "+markup, "4096 "+markup, "__global__")
		if v.Text = ""; v.Foreign+v.Overflow+v.DeadLinks+len(v.Clipped) > 0 || v.Charts != 3 {
			t.Errorf("view %d: %+v", i, v)
		}
	}
}
