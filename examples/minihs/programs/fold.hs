-- Right folds and a chain of thunks, each as deep as the input specifies. The stack must grow.
default (Int, Double)

main = do
  depth <- readLn
  print (foldr (+) 0 [1 .. depth :: Int])
  print (foldr (\n rest -> (n + 31 * rest) `mod` 1000003) 7 [1 .. depth])
  print (foldl (flip (-)) 0 [1 .. depth])
