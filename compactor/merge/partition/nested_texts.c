#include "compactor/merge/partition/nested_texts.h"

#include "compactor/merge/column/nested_convert.h"
#include "segment/file/bytes.h"

static bool add_scalar(struct nested_texts *texts, struct scalar value, struct error *err)
{
    if (!scalar_cast(&value, VALUE_STRING, &texts->arena, err))
        return false;
    *LIST_PUSH(texts) = value.text;
    return true;
}

/* As Java's maps and lists print themselves: {a=[1, 2], b=x} */
static bool put_java_text(struct nested_texts *texts, const struct smile_node *node, struct error *err)
{
    struct buffer *out = &texts->text;
    if (node->kind == SMILE_OPAQUE || node->kind == SMILE_FLOAT)
        return error_set(err, ERROR_UNSUPPORTED, "hashing json with floats, big numbers or raw bytes is not supported");
    if (!smile_is_container(node)) {
        struct scalar value = smile_scalar(node);
        if (node->kind == SMILE_BOOLEAN)
            value = (struct scalar){VALUE_STRING, .text = slice_of_text(value.number.as_long ? "true" : "false")};
        if (!scalar_cast(&value, VALUE_STRING, &texts->arena, err))
            return false;
        put_slice(out, value.type == VALUE_NULL ? slice_of_text("null") : value.text);
        return true;
    }
    buffer_add_char(out, node->kind == SMILE_OBJECT ? '{' : '[');
    SMILE_EACH(child, node)
    {
        buffer_add_text(out, child > node + 1 ? ", " : "");
        put_slice(out, child->key);
        buffer_add_text(out, node->kind == SMILE_OBJECT ? "=" : "");
        if (!put_java_text(texts, child, err))
            return false;
    }
    buffer_add_char(out, node->kind == SMILE_OBJECT ? '}' : ']');
    return true;
}

static bool add_document(struct nested_texts *texts, struct slice document, struct error *err)
{
    if (document.size == 0)
        return error_set(err, ERROR_UNSUPPORTED, "hashing json that was stored without its raw data is not supported");
    buffer_set_size(&texts->text, 0);
    buffer_add_text(&texts->text, "StructuredData{value=");
    if (!smile_parse(document, &texts->tree, err) || !put_java_text(texts, texts->tree.items, err))
        return false;
    buffer_add_char(&texts->text, '}');
    *LIST_PUSH(texts) = slice_of_buffer(&texts->text);
    return true;
}

bool nested_texts_of_row(struct nested_texts *texts, const struct nested_values *nested, size_t row, struct error *err)
{
    texts->count = 0;
    arena_free(&texts->arena);
    if (nested_is_null(nested, row))
        return true;
    if (nested->documents != NULL)
        return add_document(texts, nested->documents[row], err);
    uint32_t root = nested_root(nested, row);
    struct element_list ids = global_is_array(&nested->dictionary, root) ? global_elements(&nested->dictionary, root)
                                                                         : (struct element_list){&root, 1};
    for (size_t i = 0; i < ids.count; i++)
        if (!add_scalar(texts, global_scalar(&nested->dictionary, ids.ids[i]), err))
            return false;
    return true;
}

void nested_texts_free(struct nested_texts *texts)
{
    mem_free(texts->items);
    mem_free(texts->tree.items);
    buffer_free(&texts->text);
    arena_free(&texts->arena);
}
