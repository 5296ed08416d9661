//! `#[derive(Value)]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, Generics, Member, Meta, Token, Type, parse_quote};

use crate::definition::quiet;
use crate::functions::FunctionType;
use crate::mirror_types::{Mirroring, mirror_of};
use crate::operators::unmarked_mirror;
use crate::source::Surroundings;
use crate::zeros::zeros_like;

/// A struct has one.
struct Variant {
    name: String,
    path: TokenStream,
    members: Vec<Member>,
    /// With each function in its wrapper, and each mirror in place of the real type.
    types: Vec<Type>,
    are_functions: Vec<bool>,
    mirrors: Vec<Option<Type>>,
}

/// The type as which a field crosses. It has the field's layout.
fn crossing(ty: &Type, generics: &Generics) -> Type {
    let Some(function) = FunctionType::of(ty, generics, &parse_quote!('static)) else {
        return ty.clone();
    };
    let wrapper = function.wrapper(&function.function);
    match ty {
        Type::Reference(reference) if function.reference.is_some() => {
            Type::Reference(syn::TypeReference { elem: wrapper.into(), ..reference.clone() })
        }
        _ => wrapper,
    }
}

impl Variant {
    fn new(
        name: &syn::Ident,
        path: TokenStream,
        fields: &Fields,
        generics: &Generics,
    ) -> syn::Result<Self> {
        let mirrors: Vec<Option<Type>> =
            fields.iter().map(mirror_of).collect::<syn::Result<_>>()?;
        let types = fields.iter().zip(&mirrors);
        Ok(Self {
            name: name.unraw().to_string(),
            path,
            members: fields.members().collect(),
            types: types
                .map(|(field, mirror)| {
                    mirror.clone().unwrap_or_else(|| crossing(&field.ty, generics))
                })
                .collect(),
            are_functions: fields
                .iter()
                .map(|field| {
                    FunctionType::of(&field.ty, generics, &parse_quote!('static)).is_some()
                })
                .collect(),
            mirrors,
        })
    }

    /// A pattern that binds each field, and for each an expression for a reference to the `Value` that it is.
    fn bind_fields(&self) -> (TokenStream, Vec<TokenStream>) {
        let Self { path, members, .. } = self;
        let names: Vec<_> = (0..members.len()).map(|k| format_ident!("field{k}")).collect();
        let value = |(k, name)| match (&self.mirrors[k], self.are_functions[k]) {
            (Some(mirror), _) => quote!(__derive::as_mirror::<#mirror>(#name)),
            (None, true) => quote!(&()),
            (None, false) => quote!(#name),
        };
        (quote!(#path { #(#members: #names),* }), names.iter().enumerate().map(value).collect())
    }

    /// That pattern, and a vector of what `each` makes of the fields.
    fn map_fields(&self, each: TokenStream) -> (TokenStream, TokenStream) {
        let (pattern, values) = self.bind_fields();
        (pattern, quote!(::std::vec![#(#each(#values)),*]))
    }

    /// An expression for the variant, from one for the `Value` of each field.
    fn build(&self, value: impl Fn(usize) -> TokenStream) -> TokenStream {
        let Self { path, members, .. } = self;
        let values = (0..members.len()).map(|k| match (&self.mirrors[k], value(k)) {
            _ if self.are_functions[k] => quote!(__derive::no_function()),
            (Some(mirror), value) => quote!(__derive::into_real::<#mirror>(#value)),
            (None, value) => value,
        });
        quote!(#path { #(#members: #values),* })
    }

    fn decode(&self) -> TokenStream {
        self.build(|_| quote!(__Value::decode(decoder)))
    }
}

/// What the `repr`s say of an enum's tag.
struct Repr {
    integer: Option<syn::Ident>,
    is_c: bool,
}

impl Repr {
    fn of(item: &DeriveInput) -> syn::Result<Self> {
        let mut repr = Self { integer: None, is_c: false };
        for attribute in item.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
            let hints =
                attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?;
            for hint in hints.iter().filter_map(|hint| hint.path().get_ident()).map(IdentExt::unraw)
            {
                if hint == "packed" {
                    return Err(Error::new_spanned(
                        &item.ident,
                        "a packed struct cannot be a `Value`: its fields are not aligned",
                    ));
                }
                repr.is_c |= hint == "C";
                if hint.to_string().starts_with(['i', 'u']) {
                    repr.integer = Some(hint);
                }
            }
        }
        Ok(repr)
    }

    fn tag(&self) -> TokenStream {
        match &self.integer {
            Some(integer) => {
                quote!(__derive::Repr::Integer(::core::mem::size_of::<::core::primitive::#integer>()))
            }
            None if self.is_c => quote!(__derive::Repr::C),
            None => quote!(__derive::Repr::Rust),
        }
    }

    /// Not every enum can be cast, so they are counted as rustc does: on from the last that is written.
    fn discriminants(&self, data: &Data) -> Vec<TokenStream> {
        let Data::Enum(data) = data else {
            return vec![quote!(0)];
        };
        let integer = self.integer.clone().unwrap_or_else(|| format_ident!("isize"));
        let mut written = quote!(0);
        let mut since = -1_i128;
        let next = |variant: &syn::Variant| {
            (written, since) = match &variant.discriminant {
                Some((_, value)) => (value.to_token_stream(), 0),
                None => (written.clone(), since + 1),
            };
            quote!((::core::convert::identity::<::core::primitive::#integer>(#written) as ::core::primitive::i128).wrapping_add(#since))
        };
        data.variants.iter().map(next).collect()
    }
}

pub fn value(item: &DeriveInput, is_foreign: bool) -> syn::Result<TokenStream> {
    let name = &item.ident;
    let (repr, mirroring) = (Repr::of(item)?, Mirroring::of(item)?);
    let (variants, is_enum) = match &item.data {
        Data::Struct(data) => {
            (vec![Variant::new(name, quote!(Self), &data.fields, &item.generics)?], false)
        }
        Data::Enum(data) if !data.variants.is_empty() => (
            data.variants
                .iter()
                .map(|syn::Variant { ident, fields, .. }| {
                    Variant::new(ident, quote!(Self::#ident), fields, &item.generics)
                })
                .collect::<syn::Result<_>>()?,
            true,
        ),
        _ => {
            return Err(Error::new_spanned(
                name,
                "a `Value` is a struct, or an enum with at least one variant",
            ));
        }
    };
    let types: Vec<&Type> = variants.iter().flat_map(|variant| &variant.types).collect();
    let mut generics = item.generics.clone();
    // A bound for each field also makes rustc blame the field that is no `Value`, and just once.
    let bound = |ty: &&Type| -> syn::WherePredicate {
        syn::parse2(quote_spanned!(ty.span()=> #ty: ::forall::Value)).expect("a bound")
    };
    generics.make_where_clause().predicates.extend(types.iter().map(bound));
    let fields: Vec<&Fields> = match &item.data {
        Data::Struct(data) => vec![&data.fields],
        Data::Enum(data) => data.variants.iter().map(|variant| &variant.fields).collect(),
        Data::Union(_) => Vec::new(),
    };
    let paths = variants.iter().map(|variant| variant.path.clone());
    let zeros = (!is_foreign)
        .then(|| zeros_like(item, &Vec::from_iter(paths.zip(fields.iter().copied()))))
        .transpose()?;
    let functions = fields
        .into_iter()
        .flatten()
        .filter_map(|field| FunctionType::of(&field.ty, &item.generics, &parse_quote!('static)));
    functions
        .for_each(|function| generics.make_where_clause().predicates.extend(function.outlives()));
    let (params, arguments, bounds) = generics.split_for_impl();
    let (_, _, own_bounds) = item.generics.split_for_impl();

    let names = variants.iter().zip(repr.discriminants(&item.data)).map(|(Variant { name: variant, members, .. }, discriminant)| {
        let fields = members.iter().map(|member| member.to_token_stream().to_string().replace("r#", ""));
        quote!(__derive::Variant { name: #variant, discriminant: #discriminant, fields: &[#(#fields),*] })
    });
    let text = name.unraw().to_string();
    let source = Surroundings::of_derive().filter(|_| !is_foreign);
    let unmarked = source
        .iter()
        .flat_map(Surroundings::plain_impls)
        .filter_map(|block| unmarked_mirror(&block, name));
    let (impls, derived_clone) = if is_foreign {
        (quote!(__derive::Impls::STD), quote!())
    } else {
        crate::derived::impls(item, source.as_ref(), mirroring.is_some())
    };
    let is_u128 = repr.integer.as_ref().is_some_and(|integer| integer == "u128");
    // A discriminant may mention `Self`, which a static could not.
    let adt = quote!(const {
        &__derive::Adt { name: #text, impls: #impls, is_u128: #is_u128, variants: &[#(#names),*] }
    });
    let mirror = mirroring.map(|mirroring| mirroring.items(item)).transpose()?.map(|items| {
        quote!(#items impl #params __derive::Declared for #name #arguments #own_bounds { const ADT: &'static __derive::Adt = #adt; })
    });
    let outline = item.generics.type_params().next().map(|_| {
        quote!(fn outline() -> ::forall::__private::Info {
            ::forall::__private::Info::Adt(#adt, ::core::any::type_name::<Self>(), #is_enum)
        })
    });
    let methods = if is_enum {
        enum_methods(&variants, adt, repr.tag())
    } else {
        struct_methods(&variants[0], adt)
    };
    let as_element = element_methods(&variants, is_enum);
    let (start, quiet): (syn::Ident, _) =
        (if is_enum { parse_quote!(TAG) } else { parse_quote!(NOTHING) }, quiet());
    // A kernel would skip the unwritten calls of these two traits. With either, the impls conflict.
    let marker = (!is_foreign).then(|| {
        quote! {
            impl #params ::forall::__private::UserType for #name #arguments #own_bounds { #outline }

            trait AValueCannotImplementDrop {}
            #[allow(drop_bounds)]
            impl<T: ::core::ops::Drop> AValueCannotImplementDrop for T {}
            impl #params AValueCannotImplementDrop for #name #arguments #own_bounds {}

            trait AValueCannotImplementDeref {}
            impl<T: ::core::ops::Deref> AValueCannotImplementDeref for T {}
            impl #params AValueCannotImplementDeref for #name #arguments #own_bounds {}
        }
    });
    Ok(quote! {
        #quiet
        const _: () = {
            use ::forall::Value as __Value;
            use ::forall::__private::derive as __derive;

            unsafe impl #params __Value for #name #arguments #bounds {
                const CONTENTS: __derive::Contents = __derive::Contents::#start #(.and(<#types as __Value>::CONTENTS))*;
                #methods
                #as_element
            }

            #marker
            #mirror
            #zeros
            #derived_clone
            #(#unmarked)*
        };
    })
}

/// The methods of `Value`, given the bodies of `ty`, `pass`, `decode` and `literal`.
fn methods([ty, pass, decode, literal]: [TokenStream; 4]) -> TokenStream {
    quote! {
        fn ty() -> __derive::Ty {
            #ty
        }

        #[inline]
        unsafe fn pass(this: *mut Self, access: __derive::Access, arguments: &mut __derive::Arguments) {
            unsafe { #pass }
        }

        #[inline]
        unsafe fn decode(decoder: &mut __derive::Decoder) -> Self {
            unsafe { #decode }
        }

        fn literal(&self) -> __derive::Literal {
            #literal
        }
    }
}

/// The methods of `Value` that an element needs if it is not plain.
fn element_methods(variants: &[Variant], is_enum: bool) -> TokenStream {
    let types = variants.iter().flat_map(|variant| &variant.types);
    let containers = quote!(fn add_containers(found: &mut ::std::vec::Vec<__derive::Container>) {
        #(<#types as __Value>::add_containers(found);)*
    });
    // No element holds a function.
    if variants.iter().any(|variant| variant.are_functions.contains(&true)) {
        return containers;
    }
    let spreads = (0_u32..).zip(variants).map(|(number, variant)| {
        let (pattern, values) = variant.bind_fields();
        let positions = 0..values.len();
        let payload = is_enum.then(|| quote!(let ty = __derive::spread_variant(ty, #number, target);));
        quote!(#pattern => { #payload #(__derive::spread_field(#values, ty, #positions, target, findings);)* })
    });
    let gathers = (0_u32..).zip(variants).map(|(number, variant)| {
        let value = variant.build(|position| quote!(__derive::gather_field(ty, #position, source)));
        quote!((#number, ty) => #value,)
    });
    let variant =
        if is_enum { quote!(__derive::gather_variant(ty, source)) } else { quote!((0_u32, ty)) };
    quote! {
        #containers

        unsafe fn spread(&self, ty: &__derive::Ty, target: *mut u8, findings: &mut __derive::Findings) {
            unsafe { match self { #(#spreads)* } }
        }

        unsafe fn gather(ty: &__derive::Ty, source: *const u8) -> Self {
            unsafe { match #variant { #(#gathers)* _ => ::core::unreachable!() } }
        }
    }
}

fn struct_methods(variant: &Variant, adt: TokenStream) -> TokenStream {
    let Variant { members, types, .. } = variant;
    let (pattern, literals) = variant.map_fields(quote!(__Value::literal));
    methods([
        quote!(__derive::Ty::of_fields(
            Some(#adt),
            ::core::mem::size_of::<Self>(),
            ::std::vec![#((::core::mem::offset_of!(Self, #members), <#types as __Value>::ty())),*],
        )),
        quote!(#(<#types as __Value>::pass((&raw mut (*this).#members).cast(), access, arguments);)*),
        variant.decode(),
        quote!(let #pattern = self; __derive::Literal::Parts(#literals)),
    ])
}

fn enum_methods(variants: &[Variant], adt: TokenStream, repr: TokenStream) -> TokenStream {
    let numbers = 0..variants.len();
    let paths = variants.iter().map(|variant| &variant.path);
    let payloads = variants
        .iter()
        .map(|Variant { types, .. }| quote!(::std::vec![#(<#types as __Value>::ty()),*]));
    let (patterns, addresses): (Vec<_>, Vec<_>) =
        variants.iter().map(|variant| variant.map_fields(quote!(__derive::address_of))).unzip();
    let passes = variants.iter().map(|Variant { path, members, types, .. }| {
        quote!(#(match &*this {
            #path { #members: field, .. } => <#types as __Value>::pass(__derive::within(this, field).cast(), access, arguments),
            _ => arguments.absent::<#types>(access),
        })*)
    });
    let decodes = variants.iter().enumerate().map(|(number, variant)| {
        let decode = variant.decode();
        let types = &variant.types;
        quote!(if variant == #number { value = Some(#decode) } else { #(decoder.skip::<#types>();)* })
    });
    let literals = variants.iter().enumerate().map(|(number, variant)| {
        let (pattern, literals) = variant.map_fields(quote!(__Value::literal));
        quote!(#pattern => __derive::Literal::Variant(#number, #literals))
    });
    methods([
        quote!(__derive::enum_type::<Self>(#adt, #repr, ::std::vec![#(#payloads),*], |value| match value { #(#patterns => #addresses),* })),
        quote! {
            if !arguments.enum_in_place(this, access) {
                arguments.variant(match &*this { #(#paths { .. } => #numbers),* });
                #(#passes)*
            }
        },
        quote! {
            let variant = decoder.variant();
            let mut value = None;
            #(#decodes)*
            value.expect("one of the variants")
        },
        quote!(match self { #(#literals),* }),
    ])
}
