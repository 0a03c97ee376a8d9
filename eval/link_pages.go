package eval

import (
	"regexp"
	"slices"
	"strings"

	"genie/internal/lazy"
)

// shownPage is what a forge's page shows.
type shownPage struct {
	repository string // its path on the host
	rev, link  string // as in [Source]; neither for the default branch
	noCode     bool
}

// pageRule reads one kind of page from a URL's path. Its pattern's first group is the repository.
// rev and link are templates over the other groups.
type pageRule struct {
	pattern   func() *regexp.Regexp
	rev, link string
	noCode    bool
}

func (r pageRule) read(path string) (_ shownPage, ok bool) {
	groups := r.pattern().FindStringSubmatchIndex(path)
	if groups == nil {
		return shownPage{}, false
	}
	fill := func(template string) string { return string(r.pattern().ExpandString(nil, template, path, groups)) }
	return shownPage{
		repository: fill("$1"),
		rev:        unescapeSource(fill(r.rev)),
		link:       strings.TrimSuffix(unescapeSource(fill(r.link)), "/"),
		noCode:     r.noCode,
	}, true
}

// pagesOf makes rules for the pages below a repository, whose pattern it is.
type pagesOf string

func (p pagesOf) compile(page string) func() *regexp.Regexp {
	return lazy.Regexp(`^` + string(p) + page + `$`)
}

// revision is a page that shows one revision as a whole.
func (p pagesOf) revision(page, rev string) pageRule {
	return pageRule{pattern: p.compile(page), rev: rev}
}

// place is a page that shows a folder or file at a revision.
func (p pagesOf) place(page, link string) pageRule {
	return pageRule{pattern: p.compile(page), link: link}
}

func (p pagesOf) refused(page string) pageRule {
	return pageRule{pattern: p.compile(page), noCode: true}
}

const (
	ownerAndRepo pagesOf = `([^/]+/[^/]+)/`
	// belowGroups has subgroups, or the folder that a forge is served from.
	belowGroups pagesOf = `([^/]+(?:/[^/]+)+?)/`
	gitLabRepo          = belowGroups + `-/`
	tildeRepo   pagesOf = `((?:~|%7[Ee])[^/]+/[^/]+)/`
	gistRepo    pagesOf = `([^/]+/[[:xdigit:]]+)/`

	commitInLink = `([[:xdigit:]]{7,64})`
	asPatch      = `(?:\.diff|\.patch)?`
	// rangeInLink is one commit, or several of which the last counts.
	rangeInLink = `(?:[[:xdigit:]]+\.\.\.?)?` + commitInLink
)

var gitHubPages = []pageRule{
	ownerAndRepo.place(`(?:tree|blob|blame|raw|edit|commits)/(.+)`, "$2"),
	ownerAndRepo.revision(`commit/([^/]+?)`+asPatch, "$2"),
	ownerAndRepo.revision(`pull/\d+/(?:commits|files|changes)/`+rangeInLink, "$2"),
	ownerAndRepo.revision(`pull/(\d+)(?:/(?:commits|files|changes|checks))?`+asPatch, "refs/pull/$2/head"),
	ownerAndRepo.revision(`releases/tag/(.+)`, "refs/tags/$2"),
	ownerAndRepo.revision(`commits`, ""),
	ownerAndRepo.refused(`.+`),
}

var rawGitHubPages = []pageRule{ownerAndRepo.place(`(.+)`, "$2")}

var gistPages = []pageRule{
	gistRepo.place(`raw/([[:xdigit:]]{40}/.+)`, "$2"),
	gistRepo.revision(`(?:raw/)?([[:xdigit:]]{40})`, "$2"),
	gistRepo.place(`raw/(.+)`, "HEAD/$2"),
	gistRepo.revision(`(?:raw|revisions)`, ""),
	{pattern: lazy.Regexp(`^([^/]+/[[:xdigit:]]+)$`)},
	gistRepo.refused(`.+`),
}

var gitLabPages = []pageRule{
	gitLabRepo.place(`(?:tree|blob|blame|raw|edit|commits)/(.+)`, "$2"),
	gitLabRepo.revision(`commit/([^/]+?)`+asPatch, "$2"),
	gitLabRepo.revision(`merge_requests/(\d+)(?:/(?:diffs|commits|pipelines))?`+asPatch, "refs/merge-requests/$2/head"),
	gitLabRepo.revision(`(?:tags|releases)/([^/]+)`, "refs/tags/$2"),
	gitLabRepo.refused(`.+`),
}

// gitLabComPages adds the older links, which have no /-/. GitLab lets no project have these names.
var gitLabComPages = append(slices.Clip(gitLabPages), belowGroups.place(`(?:tree|blob|blame|raw)/(.+)`, "$2"))

const forgejoViews = `(?:src|raw|media|blame|commits)`

var forgejoPages = []pageRule{
	belowGroups.place(forgejoViews+`/branch/(.+)`, "refs/heads/$2"),
	belowGroups.place(forgejoViews+`/tag/(.+)`, "refs/tags/$2"),
	belowGroups.place(forgejoViews+`/commit/(.+)`, "$2"),
	belowGroups.revision(`pulls/\d+/(?:commits|files)/`+rangeInLink, "$2"),
	belowGroups.revision(`pulls/(\d+)(?:/(?:commits|files))?`+asPatch, "refs/pull/$2/head"),
	belowGroups.revision(`commit/`+commitInLink+asPatch, "$2"),
	belowGroups.revision(`releases/tag/(.+)`, "refs/tags/$2"),
	belowGroups.refused(`issues/\d+`),
}

// codebergPages adds the older links, which do not say whether they show a branch or a tag.
var codebergPages = append(slices.Clip(forgejoPages),
	ownerAndRepo.place(`(?:src|raw)/(.+)`, "$2"), ownerAndRepo.refused(`.+`))

var sourcehutPages = []pageRule{
	tildeRepo.place(`(?:tree|log)/(.+?)/item(?:/(.*))?`, "$2/$3"),
	tildeRepo.place(`(?:tree|log|blob|blame)/(.+)`, "$2"),
	tildeRepo.revision(`commit/(.+?)`+asPatch, "$2"),
	tildeRepo.revision(`refs/(.+)`, "$2"),
	tildeRepo.revision(`(?:tree|log|refs)`, ""),
	tildeRepo.refused(`.+`),
}

// selfHostedPages has only the shapes that no clone URL has, since nothing says which forge a host runs.
var selfHostedPages = slices.Concat(gitLabPages, sourcehutPages[:1], forgejoPages)
