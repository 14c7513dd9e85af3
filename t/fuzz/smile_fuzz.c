/* Takes the input, after a header, as a document of a json column: parses it, prints it, cuts it into paths and
 * rebuilds it from those. Its canonical form must parse too, to the same hash. */
#include "compactor/merge/column/dump.h"
#include "compactor/merge/column/nested_convert.h"
#include "compactor/merge/partition/nested_texts.h"
#include "segment/file/bytes.h"
#include "segment/file/column/document.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_canonical(const struct smile_node *root)
{
    struct error err;
    struct buffer bytes = {0};
    struct smile_tree tree = {0};
    smile_put_header(&bytes);
    smile_put_canonical(&bytes, root);
    if (!smile_parse(slice_of_buffer(&bytes), &tree, &err) || smile_hash(tree.items, 1) != smile_hash(root, 1))
        abort();
    mem_free(tree.items);
    buffer_free(&bytes);
}

static void use_document(struct column_values *values, bool has_old_spelling)
{
    struct error err;
    struct buffer out = {0};
    struct nested_texts texts = {0};
    column_put_json(&(struct column_schema){.type = COLUMN_NESTED}, NULL, values, 0, &out, &err);
    nested_texts_of_row(&texts, values->nested, 0, &err);
    if (nested_cut_paths(values, has_old_spelling, &err))
        document_rebuild(values->nested, 0, &out, &err);
    nested_texts_free(&texts);
    buffer_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    struct buffer bytes = {0};
    smile_put_header(&bytes);
    buffer_add(&bytes, data, size);
    /* Without the buffer's spare room, in which the sanitizer would not see a read past the end. */
    struct column_values values = {.row_count = 1,
                                   .nested = nested_of_documents(mem_copy(bytes.data, bytes.size, 1), &bytes.size, 1)};
    struct smile_tree tree = {0};
    if (smile_parse(values.nested->documents[0], &tree, &err)) {
        check_canonical(tree.items);
        use_document(&values, size & 1);
    }
    mem_free(tree.items);
    column_values_free(&values);
    buffer_free(&bytes);
    return 0;
}
