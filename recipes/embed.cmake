# Compiles the recipes into the library, so that the program needs no files beside it.
file(GLOB recipes CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${recipes})
set(rows "")
foreach(recipe ${recipes})
  get_filename_component(name ${recipe} NAME_WE)
  file(READ ${recipe} json)
  string(JSON about GET "${json}" about)
  string(APPEND rows "{{.name = \"${name}\", .help = \"${about}\"}, (const unsigned char[]){\n"
                     "#embed \"${recipe}\"\n, 0}},\n")
endforeach()
set(embedded_recipes ${CMAKE_CURRENT_BINARY_DIR}/recipes.c)
file(CONFIGURE OUTPUT ${embedded_recipes} @ONLY CONTENT
     "#include \"train/recipe.h\"\nconst grd_recipe grd_shipped_recipes[] = {\n@rows@{}};\n")
