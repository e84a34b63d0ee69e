"""Codecs, which turn a task's rows into a model's batches, and the model's outputs into predictions."""

from peftlab.backbones.families import family_of, max_tokens
from peftlab.backbones.loading import load_config, load_tokenizer
from peftlab.errors import PeftlabError
from peftlab.tasks.task import TaskInfo
from peftlab.training.codecs.base import Codec
from peftlab.training.codecs.cloze import ClozeCodec
from peftlab.training.codecs.head import HeadCodec
from peftlab.training.codecs.replies import ReplyCodec
from peftlab.training.codecs.text import MAX_NEW_TOKENS, CausalCodec, TextToTextCodec
from peftlab.training.recipe import Recipe


def choose_codec(info: TaskInfo, backbone: str, recipe: Recipe) -> Codec:
    config = load_config(backbone)
    family, limit = family_of(config), max_tokens(config)
    codec: type[Codec] = TextToTextCodec if config.is_encoder_decoder else HeadCodec
    if info.kind == "generation" and not family.generates:
        raise PeftlabError(
            f"{info.name} needs a model that writes text, and {family.name} cannot. "
            "Use T5 or GPT-2, or a model of the Llama kind."
        )
    if info.kind == "generation" and not config.is_encoder_decoder:
        codec, new_tokens = ReplyCodec if info.has_replies else CausalCodec, recipe.max_new_tokens or MAX_NEW_TOKENS
        limit = limit and limit - min(new_tokens + 1, limit // 2 if info.has_replies else limit - 8)
    max_length = min(recipe.max_length, limit or recipe.max_length)
    if recipe.template and not family.generates and info.kind == "classification":
        codec = ClozeCodec
    scopes = {
        "text_format": (codec is TextToTextCodec, "is how T5 reads a task"),
        "template label_words": (codec is ClozeCodec, "is for an encoder such as BERT filling a template with a class"),
        "beams no_repeat max_new_tokens": (info.kind == "generation", "is for a task whose answer is a text"),
        "length_penalty": (recipe.beams > 1, "is for a search with several beams"),
        "class_weights": (issubclass(codec, HeadCodec), "is for a model with a classification head"),
        "label_smoothing": (info.kind != "regression", "is for classes and texts"),
    }
    for names, (applies, scope) in scopes.items():
        for name in names.split():
            if not applies and getattr(recipe, name) != Recipe.model_fields[name].default:
                raise PeftlabError(f"{name} {scope}, and has no effect here. Leave it out.")
    chosen = codec(info, load_tokenizer(backbone), recipe.replace(max_length=max_length))
    chosen.positions = max_tokens(config) or chosen.positions
    return chosen
