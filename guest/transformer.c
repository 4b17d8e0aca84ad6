/*
 * Rewrites a document tree again and again, in the role of SPEC's xalancbmk: a heap that is mostly pointers, and
 * bursts in which whole trees are built and freed.
 *
 *     transformer [-q QUERIES] [-w WARM_UP] [SECTIONS [PASSES]]
 *
 * The live heap grows with SECTIONS. Each pass frees about as much as is live, so PASSES is near the ratio of freed to
 * live bytes. With -q, each section that is rebuilt searches that many others, which lowers the rate of frees. With -w,
 * that many passes come before the region of interest.
 */
#include "workload.h"

#define DEFAULT_SECTIONS 60
#define DEFAULT_PASSES 100
#define SECTION_DEPTH 3
#define MOST_CHILDREN 5
#define LONGEST_TEXT 48

enum tag { TEXT, SECTION, PARAGRAPH, LIST, TABLE, TAGS };
static const char *const tag_names[TAGS] = {"#text", "section", "para", "list", "table"};

struct attribute {
    struct attribute *next;
    const char *name;
    uint64_t value;
};

struct node {
    struct node *parent, *first_child, *last_child, *next_sibling;
    struct attribute *attributes;
    char *text;
    enum tag tag;
    unsigned length;
};

/* What a template selects: the children of a node, in the order in which to process them. */
struct selection {
    struct node **nodes;
    size_t count;
};

static long queries;
static uint64_t seed, nodes_written, checksum;

static struct node *append_element(struct node *parent, enum tag tag) {
    struct node *node = allocate(sizeof *node);
    *node = (struct node){.parent = parent, .tag = tag};
    if (!parent) return node;
    *(parent->last_child ? &parent->last_child->next_sibling : &parent->first_child) = node;
    return parent->last_child = node;
}

static void append_text(struct node *parent, const char *text, unsigned length) {
    struct node *node = append_element(parent, TEXT);
    node->text = memcpy(allocate(length), text, length);
    node->length = length;
}

static void set_attribute(struct node *node, const char *name, uint64_t value) {
    struct attribute *attribute = allocate(sizeof *attribute);
    *attribute = (struct attribute){node->attributes, name, value};
    node->attributes = attribute;
}

static void free_tree(struct node *node) {
    for (struct node *child = node->first_child, *next; child; child = next) {
        next = child->next_sibling;
        free_tree(child);
    }
    for (struct attribute *attribute = node->attributes, *next; attribute; attribute = next) {
        next = attribute->next;
        free(attribute);
    }
    if (node->text) free(node->text);
    free(node);
}

static struct node *generate(struct node *parent, enum tag tag, int depth) {
    struct node *node = append_element(parent, tag);
    set_attribute(node, "key", random_below(&seed, 1000));
    for (int children = 2 + random_below(&seed, MOST_CHILDREN - 1); children; children--) {
        if (depth > 1) {
            generate(node, PARAGRAPH + random_below(&seed, TAGS - PARAGRAPH), depth - 1);
            continue;
        }
        char text[LONGEST_TEXT];
        unsigned length = 1 + random_below(&seed, LONGEST_TEXT);
        for (unsigned i = 0; i < length; i++) text[i] = 'a' + random_below(&seed, 26);
        append_text(node, text, length);
    }
    return node;
}

static uint64_t key_of(const struct node *node) { return node->attributes ? node->attributes->value : node->length; }

/* Lists are sorted by key and tables reversed. */
static struct selection select_children(const struct node *node) {
    struct selection selection = {allocate(MOST_CHILDREN * sizeof *selection.nodes), 0};
    for (struct node *child = node->first_child; child; child = child->next_sibling) {
        size_t slot = selection.count++;
        while (slot &&
               (node->tag == TABLE || (node->tag == LIST && key_of(selection.nodes[slot - 1]) > key_of(child)))) {
            selection.nodes[slot] = selection.nodes[slot - 1];
            slot--;
        }
        selection.nodes[slot] = child;
    }
    return selection;
}

/* Applies the template for `source`: paragraphs become lists, lists tables, and tables paragraphs. */
static struct node *transform(struct node *parent, const struct node *source, uint64_t pass) {
    enum tag tag = source->tag == SECTION ? SECTION : source->tag == TABLE ? PARAGRAPH : source->tag + 1;
    struct node *result = append_element(parent, tag);
    set_attribute(result, "key", (key_of(source) * 31 + pass) % 1000);
    struct selection selection = select_children(source);
    for (size_t i = 0; i < selection.count; i++) {
        const struct node *child = selection.nodes[i];
        if (child->tag == TEXT) append_text(result, child->text, child->length);
        else transform(result, child, pass);
    }
    free(selection.nodes);
    return result;
}

static uint64_t serialise(const struct node *node, uint64_t hash) {
    nodes_written++;
    hash = mix(hash, tag_names[node->tag][0] + (node->parent ? node->parent->tag : TAGS));
    for (const struct attribute *each = node->attributes; each; each = each->next)
        hash = mix(hash, *each->name + each->value);
    if (node->text) hash = mix(hash, node->text[0] + node->text[node->length - 1] * node->length);
    for (const struct node *child = node->first_child; child; child = child->next_sibling)
        hash = serialise(child, hash);
    return hash;
}

/* Counts the nodes whose key is below `limit`, as a query over a whole section would. */
static uint64_t count_matches(const struct node *node, uint64_t limit) {
    uint64_t matches = key_of(node) < limit;
    for (const struct node *child = node->first_child; child; child = child->next_sibling)
        matches += count_matches(child, limit);
    return matches;
}

static void run_pass(struct node **sections, long count, long pass) {
    for (long i = 0; i < count; i++) {
        struct node **section = &sections[random_below(&seed, count)], *result = transform(NULL, *section, pass);
        for (long query = 0; query < queries; query++)
            checksum = mix(checksum, count_matches(sections[random_below(&seed, count)], key_of(result)));
        checksum = serialise(result, checksum);
        free_tree(*section);
        *section = result;
    }
}

static void usage(void) { errx(USAGE_ERROR, "usage: transformer [-q QUERIES] [-w WARM_UP] [SECTIONS [PASSES]]"); }

int main(int argc, char **argv) {
    long warm_up = 0;
    for (int option; (option = getopt(argc, argv, "q:w:")) != -1;) {
        switch (option) {
        case 'q': queries = parse_count("QUERIES", optarg); break;
        case 'w': warm_up = parse_count("WARM_UP", optarg); break;
        default: usage();
        }
    }
    if (argc > optind + 2) usage();
    long count = argc > optind ? parse_count("SECTIONS", argv[optind]) : DEFAULT_SECTIONS;
    long passes = argc > optind + 1 ? parse_count("PASSES", argv[optind + 1]) : DEFAULT_PASSES;
    struct node **sections = allocate(count * sizeof *sections);
    for (long i = 0; i < count; i++) sections[i] = generate(NULL, SECTION, SECTION_DEPTH);
    for (long pass = 0; pass < warm_up; pass++) run_pass(sections, count, pass);

    capsweep_region_begin();
    for (long pass = 0; pass < passes; pass++) run_pass(sections, count, warm_up + pass);
    capsweep_region_end();

    printf("%lu nodes written, checksum %016lx\n", nodes_written, checksum);
    return 0;
}
