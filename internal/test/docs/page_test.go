package docs

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const root = "../../.."

var manual = flag.String("manual", root, "the folder of the README and docs to read, such as a release's")

var (
	fenced      = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)#\s]*)(?:#([^)\s]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func read(t *testing.T, page string) string {
	text, err := os.ReadFile(filepath.Join(*manual, page))
	require.NoError(t, err)
	return string(text)
}

// A block is a fenced code block, with the number of its first line.
type block struct {
	text string
	line int
}

// blocks returns the page's code blocks in one language. It fails the test if there
// are none.
func blocks(t *testing.T, page, language string) (found []block) {
	text := read(t, page)
	for _, at := range fenced.FindAllStringSubmatchIndex(text, -1) {
		if text[at[2]:at[3]] == language {
			found = append(found, block{text[at[4]:at[5]], 1 + strings.Count(text[:at[4]], "\n")})
		}
	}
	require.NotEmpty(t, found, "%s has no %s block", page, language)
	return found
}

func pages(t *testing.T, patterns ...string) (names []string) {
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(root, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			names = append(names, strings.TrimPrefix(filepath.ToSlash(path), root+"/"))
		}
	}
	return names
}

// anchors returns the link anchors that GitHub generates for a page's headings.
func anchors(t *testing.T, page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(read(t, page), ""), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestEveryRelativeLinkHasATarget(t *testing.T) {
	for _, page := range pages(t, "*.md", "docs/*.md", "bench/*/*.md") {
		prose := inlineCode.ReplaceAllString(fenced.ReplaceAllString(read(t, page), ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			target, anchor := page, match[2]
			if strings.Contains(match[1], "://") {
				continue
			} else if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(filepath.Join(root, target)); assert.NoError(t, err, page) && anchor != "" {
				assert.Contains(t, anchors(t, target), anchor, "%s links to %s", page, target)
			}
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	readme := read(t, "README.md")
	for _, page := range pages(t, "docs/*.md") {
		assert.True(t, strings.Contains(readme, "]("+page+")"), "no link to %s", page)
	}
}
